// One libfabric endpoint, and the resources that belong to it.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "job/network.h"
#include "transport/fabric/fabric.h"

namespace pmix_custom::ofi {

struct Release {
    void operator()(fi_info* info) const { fi_freeinfo(info); }
    void operator()(auto* object) const { fi_close(&object->fid); }
};

template <class T>
using Handle = std::unique_ptr<T, Release>;

// `code` is the negative number that a call returned.
inline Failure ofi_failure(std::string_view what, ssize_t code) {
    const Errc kind = code == -FI_ETIMEDOUT ? Errc::timed_out : code == -FI_EADDRINUSE ? Errc::exists : Errc::failed;
    return fail(kind, "{}: {}", what, fi_strerror(static_cast<int>(-code)));
}

inline Result<> checked(std::string_view what, ssize_t code) {
    return code < 0 ? ofi_failure(what, code) : Result<>();
}

// `open` is a call that makes an object, given where to put it.
template <class T>
Result<> acquire(Handle<T>& handle, std::string_view what, auto open) {
    T* object = nullptr;
    const int code = open(&object);
    if (code == 0) handle.reset(object);
    return checked(what, code);
}

// One enabled FI_EP_RDM endpoint, and all that libfabric needs around it.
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

    // Each member depends on those before it.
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

// A fixed number of buffers for packets, in one registered region. All peers share them.
class PacketPool {
public:
    struct GiveBack {
        PacketPool* pool;
        void operator()(char* buffer) const { pool->free_.push_back(buffer); }
    };
    using Slot = std::unique_ptr<char, GiveBack>;  // of max_packet_bytes

    Result<> allocate(Endpoint& endpoint, size_t count) {
        storage_ = Buffer(count * fabric::max_packet_bytes);
        auto region = endpoint.register_memory(storage_.span(), FI_SEND | FI_RECV);
        if (!region) return failure_of(region);
        region_ = std::move(*region);
        for (size_t i = 0; i < count; ++i) free_.push_back(&storage_.span()[i * fabric::max_packet_bytes]);
        return {};
    }

    // Takes the most recently used buffer, so that a quiet link touches few pages. There must be one.
    Slot take() {
        Slot slot(free_.back(), {this});
        free_.pop_back();
        return slot;
    }

    fid_mr* region() const { return region_.get(); }

private:
    Buffer storage_;
    Handle<fid_mr> region_;
    std::vector<char*> free_;
};

}  // namespace pmix_custom::ofi
