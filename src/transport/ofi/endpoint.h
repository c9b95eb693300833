// One enabled FI_EP_RDM endpoint, and all that libfabric needs around it.
#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <map>
#include <optional>
#include <span>
#include <string>

#include "job/network.h"
#include "transport/ofi/handle.h"

namespace pmix_custom::ofi {

class Endpoint {
public:
    struct Options {
        std::optional<PortRange> ports;  // for providers that have ports
        size_t peers = 0;                // a hint
        size_t operations = 0;           // the most that will be outstanding
        bool wants_descriptor = true;
    };

    // An entry of the address vector, which stays for as long as anything holds it.
    using Peer = std::shared_ptr<const fi_addr_t>;

    static Result<std::unique_ptr<Endpoint>> open(Handle<fi_info> provider, const Options& options);

    const fi_info& provider() const { return *provider_; }
    const std::string& name() const { return name_; }
    fid_ep* handle() const { return endpoint_.get(); }
    fid_cq* completions() const { return completions_.get(); }
    int descriptor() const { return descriptor_; }  // negative if there is none

    // False if the descriptor can't be relied on until the completions have been read again.
    bool try_wait() const;

    Result<Peer> peer_named(const std::string& name);

    // Null if the provider needs no registration. `access` is FI_SEND, FI_RECV or both.
    Result<Handle<fid_mr>> register_memory(std::span<const char> memory, uint64_t access);

    // Ends all operations, after which their buffers and registrations may go. Those, and every Peer, must go before
    // this object does.
    void close() { endpoint_.reset(); }

private:
    explicit Endpoint(Handle<fi_info> provider) : provider_(std::move(provider)) {}

    static Result<std::unique_ptr<Endpoint>> open_once(Handle<fi_info> provider, const Options& options);
    Result<> open_domain(const Options& options);
    Result<> open_completions(const Options& options);
    Result<> enable();
    Result<> learn_name();

    // Each depends on those before it.
    Handle<fi_info> provider_;
    Handle<fid_fabric> fabric_;
    Handle<fid_domain> domain_;
    Handle<fid_av> addresses_;
    Handle<fid_cq> completions_;
    Handle<fid_ep> endpoint_;

    std::string name_;
    int descriptor_ = -1;
    uint64_t last_key_ = 0;
    std::map<std::string, std::weak_ptr<const fi_addr_t>> peers_;  // libfabric forbids inserting a name twice
};

}  // namespace pmix_custom::ofi
