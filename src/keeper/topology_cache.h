// Saves each step the discovery of the node's hardware.
#pragma once

#include <string>

#include "base/files.h"

namespace pmix_custom::keeper {

// A file with one line of ours, and then the whole machine's topology as XML, with nothing of any job in it. The
// topology is discovered once per boot, and kept in the spool. Only the agent parses it.
Result<Fd> open_topology(const std::string& spool_directory);

}  // namespace pmix_custom::keeper
