// libpmix 4's shared store gives each local rank one reader's slot, and a client never gives its slot back. A task's
// second program would find none, and fall back on a table of its own in which values go stale.
#pragma once

#include <string>

#include "job/ids.h"

namespace pmix_custom::pmix {

// `client_environment` is that of any client. The result is empty unless that store is in use.
std::string directory_of_shared_store(const Environment& client_environment);

// Marks every slot of a namespace as free. Two clients that then have the same slot only take turns at its mutexes.
void free_reader_slots(const std::string& directory, std::string_view nspace);

}  // namespace pmix_custom::pmix
