#include "transport/fabric/fabric_transport.h"
#include "transport/ucx/ucx_fabric.h"

namespace pmix_custom {

extern "C" [[gnu::visibility("default")]] const TransportModule pmix_custom_transport = {
    PACKAGE_VERSION, fabric::open_transport<ucx::UcxFabric>};

}  // namespace pmix_custom
