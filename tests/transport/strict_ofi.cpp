#ifdef HAVE_OFI

#include "rig.h"
#include "transport/fabric/fabric_transport.h"
#include "transport/ofi/ofi_fabric.h"
#include "transport/ofi/provider.h"

namespace pmix_custom::test {

Result<std::unique_ptr<Transport>> open_strict_ofi(const TransportRequest& request) {
    auto provider = MUST(ofi::choose_provider(request.hosts));
    provider->domain_attr->mr_mode |= FI_MR_LOCAL;
    provider->ep_attr->max_msg_size = 200'000;
    provider->tx_attr->size = 8;
    provider->rx_attr->size = 8;
    auto fabric = ofi::OfiFabric::open_on(std::move(provider), request);
    if (!fabric) return failure_of(fabric);
    return std::make_unique<fabric::FabricTransport>(request, std::move(*fabric));
}

}  // namespace pmix_custom::test

#endif
