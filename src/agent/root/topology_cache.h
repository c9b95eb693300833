// Saves each step the discovery of the node's hardware.
#pragma once

#include <string>

#include "base/result.h"

namespace pmix_custom {

// The node's topology as XML, discovered once per boot and kept in the spool, where only root can write.
// It is the whole machine's, and has nothing of any job in it.
Result<std::string> cached_topology(const std::string& spool_directory);

}  // namespace pmix_custom
