#include "transport/ofi/provider.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/text.h"
#include "transport/fabric/fabric.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom::ofi {
namespace {

// What we need, and what we are prepared to do in return. libfabric leaves out a provider that asks for more.
Handle<fi_info> hints() {
    Handle<fi_info> wanted(fi_allocinfo());
    if (!wanted) throw std::bad_alloc();
    // Asked for other nodes alone, EFA leaves its shared memory out, and only then gives a descriptor to sleep on.
    wanted->caps = FI_MSG | FI_TAGGED | FI_REMOTE_COMM;
    wanted->mode = FI_CONTEXT | FI_CONTEXT2;
    wanted->ep_attr->type = FI_EP_RDM;
    wanted->domain_attr->threading = FI_THREAD_DOMAIN;
    wanted->domain_attr->resource_mgmt = FI_RM_ENABLED;
    wanted->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR | FI_MR_ENDPOINT;
    return wanted;
}

// Lower is better; SIZE_MAX means unusable.
size_t rank_of(const fi_info& offer, const std::vector<std::string>& hosts) {
    // Only the providers for shared memory have text for addresses.
    if (offer.addr_format == FI_ADDR_STR || offer.ep_attr->max_msg_size < fabric::max_packet_bytes) return SIZE_MAX;
    if (!uses_ip(offer)) return 0;
    const auto host = tcp::host_of(static_cast<const sockaddr*>(offer.src_addr));
    const auto found = std::find(hosts.begin(), hosts.end(), host);
    return found == hosts.end() ? SIZE_MAX : static_cast<size_t>(found - hosts.begin());
}

std::string restriction() {
    const char* providers = getenv("FI_PROVIDER");
    return providers == nullptr ? "" : fmt::format(" (FI_PROVIDER is {})", printable(providers, 100));
}

}  // namespace

bool uses_ip(const fi_info& provider) {
    const uint32_t format = provider.addr_format;
    return provider.src_addr != nullptr &&
           (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6);
}

Handle<fi_info> copy_of(const fi_info& provider) {
    Handle<fi_info> copy(fi_dupinfo(&provider));
    if (!copy) throw std::bad_alloc();
    return copy;
}

Result<Handle<fi_info>> choose_provider(const std::vector<std::string>& hosts) {
    const uint32_t version = std::min<uint32_t>(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi_version());
    Handle<fi_info> offers;
    const auto asked = acquire(offers, "fi_getinfo", [&](fi_info** list) {
        const int code = fi_getinfo(version, nullptr, nullptr, 0, hints().get(), list);
        return code == -FI_ENODATA ? 0 : code;
    });
    if (!asked) return failure_of(asked);
    if (!offers)
        return fail(Errc::not_found, "libfabric has no provider of reliable, tagged messages{}", restriction());

    // The list is best provider first, with an entry for each of its devices and addresses.
    const fi_info* best = nullptr;
    size_t best_rank = SIZE_MAX;
    for (const fi_info* offer = offers.get(); offer != nullptr; offer = offer->next) {
        if (best != nullptr && std::strcmp(offer->fabric_attr->prov_name, best->fabric_attr->prov_name) != 0) continue;
        if (const size_t rank = rank_of(*offer, hosts); rank < best_rank) {
            best = offer;
            best_rank = rank;
        }
    }
    if (best == nullptr) {
        return fail(Errc::not_found, "no libfabric provider{} reaches other nodes from {}", restriction(),
                    join(hosts, " or "));
    }
    return copy_of(*best);
}

}  // namespace pmix_custom::ofi
