// Chooses libfabric's provider.
#pragma once

#include <string>
#include <vector>

#include "transport/ofi/endpoint.h"

namespace pmix_custom::ofi {

// The best provider and device that libfabric, under its FI_* variables, offers for reaching other nodes. One that
// uses IP addresses must have one of `hosts`, and gets the first that it can.
Result<Handle<fi_info>> choose_provider(const std::vector<std::string>& hosts);

bool uses_ip(const fi_info& provider);
Handle<fi_info> copy_of(const fi_info& provider);

}  // namespace pmix_custom::ofi
