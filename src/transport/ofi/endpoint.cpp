#include "transport/ofi/endpoint.h"

#include <netinet/in.h>
#include <rdma/fi_cm.h>

#include "transport/ofi/provider.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom::ofi {

Result<std::unique_ptr<Endpoint>> Endpoint::open(Handle<fi_info> provider, const Options& options) {
    if (!options.ports || !uses_ip(*provider)) return open_once(std::move(provider), options);
    // Each port gets a fresh start: an endpoint that fails to listen leaves libfabric 1.17's queue pointing to it.
    return on_a_free_port(*options.ports, [&](uint16_t port) {
        static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
        static_cast<sockaddr_in*>(provider->src_addr)->sin_port = htons(port);
        return open_once(copy_of(*provider), options);
    });
}

Result<std::unique_ptr<Endpoint>> Endpoint::open_once(Handle<fi_info> provider, const Options& options) {
    std::unique_ptr<Endpoint> endpoint(new Endpoint(std::move(provider)));
    const fi_info& info = endpoint->provider();
    auto opened = endpoint->open_domain(options);
    if (opened) opened = endpoint->open_completions(options);
    if (opened) opened = endpoint->enable();
    if (opened) opened = endpoint->learn_name();
    if (opened) return endpoint;
    return fail(opened.error().code, "provider {} on {}: {}", info.fabric_attr->prov_name, info.domain_attr->name,
                opened.error().message);
}

Result<> Endpoint::open_domain(const Options& options) {
    auto ok = acquire(fabric_, "fi_fabric", [&](auto out) { return fi_fabric(provider_->fabric_attr, out, nullptr); });
    if (!ok) return ok;
    ok = acquire(domain_, "fi_domain",
                 [&](auto out) { return fi_domain(fabric_.get(), provider_.get(), out, nullptr); });
    if (!ok) return ok;

    fi_av_attr attributes{};
    attributes.type = provider_->domain_attr->av_type;
    attributes.count = options.peers;
    return acquire(addresses_, "fi_av_open",
                   [&](auto out) { return fi_av_open(domain_.get(), &attributes, out, nullptr); });
}

Result<> Endpoint::open_completions(const Options& options) {
    const auto open_with = [&](fi_wait_obj wait) {
        fi_cq_attr attributes{};
        attributes.size = options.operations;
        attributes.format = FI_CQ_FORMAT_MSG;
        attributes.wait_obj = wait;
        return acquire(completions_, "fi_cq_open",
                       [&](auto out) { return fi_cq_open(domain_.get(), &attributes, out, nullptr); });
    };
    if (options.wants_descriptor && open_with(FI_WAIT_FD) &&
        fi_control(&completions_->fid, FI_GETWAIT, &descriptor_) == 0) {
        return {};
    }
    descriptor_ = -1;
    return open_with(FI_WAIT_NONE);
}

Result<> Endpoint::enable() {
    auto ok = acquire(endpoint_, "fi_endpoint",
                      [&](auto out) { return fi_endpoint(domain_.get(), provider_.get(), out, nullptr); });
    if (ok) ok = checked("fi_ep_bind", fi_ep_bind(handle(), &addresses_->fid, 0));
    if (ok) ok = checked("fi_ep_bind", fi_ep_bind(handle(), &completions_->fid, FI_TRANSMIT | FI_RECV));
    if (ok) ok = checked("fi_enable", fi_enable(handle()));
    return ok;
}

Result<> Endpoint::learn_name() {
    constexpr size_t max_name_bytes = 1024;
    size_t size = max_name_bytes;
    name_.resize(size);
    auto ok = checked("fi_getname", fi_getname(&endpoint_->fid, name_.data(), &size));
    if (ok) name_.resize(size);
    return ok;
}

bool Endpoint::try_wait() const {
    fid* queue = &completions_->fid;
    return fi_trywait(fabric_.get(), &queue, 1) != -FI_EAGAIN;
}

Result<Endpoint::Peer> Endpoint::peer_named(const std::string& name) {
    if (const auto known = peers_.find(name); known != peers_.end()) return known->second.lock();
    // libfabric takes a name without its length.
    if (name.size() != name_.size()) return fail(Errc::unsupported, "its address is of another family than ours");
    fi_addr_t inserted = FI_ADDR_NOTAVAIL;
    if (const int count = fi_av_insert(addresses_.get(), name.data(), 1, &inserted, 0, nullptr); count != 1) {
        return ofi_failure("libfabric rejects the address", count < 0 ? count : -FI_EINVAL);
    }
    const Peer peer(new fi_addr_t(inserted), [this, name](fi_addr_t* address) {
        fi_av_remove(addresses_.get(), address, 1, 0);
        peers_.erase(name);
        delete address;
    });
    peers_[name] = peer;
    return peer;
}

Result<Handle<fid_mr>> Endpoint::register_memory(std::span<const char> memory, uint64_t access) {
    Handle<fid_mr> region;
    const int mode = provider_->domain_attr->mr_mode;
    if ((mode & FI_MR_LOCAL) == 0) return region;

    // The key only has to be unique, and is ignored under FI_MR_PROV_KEY.
    auto ok = acquire(region, "can't register memory (is the limit on locked memory too low?)", [&](auto out) {
        return fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0, ++last_key_, 0, out, nullptr);
    });
    if (ok && (mode & FI_MR_ENDPOINT) != 0) {
        ok = checked("fi_mr_bind", fi_mr_bind(region.get(), &endpoint_->fid, 0));
        if (ok) ok = checked("fi_mr_enable", fi_mr_enable(region.get()));
    }
    if (!ok) return failure_of(ok);
    return region;
}

}  // namespace pmix_custom::ofi
