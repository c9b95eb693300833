#include "transport/fabric/fabric_transport.h"
#include "transport/ofi/ofi_fabric.h"

namespace pmix_custom {

extern "C" [[gnu::visibility("default")]] const TransportModule pmix_custom_transport = {
    PACKAGE_VERSION, fabric::open_transport<ofi::OfiFabric>};

}  // namespace pmix_custom
