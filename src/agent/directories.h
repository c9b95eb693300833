// The step's files on this node. All of this runs as the job's user.
#pragma once

#include <string>

#include "base/result.h"
#include "job/ids.h"

namespace pmix_custom {

// Makes the ranks' private directory under `base`, and notes in `server_directory` where it is.
Result<std::string> make_tmp_directory(const std::string& server_directory, const std::string& base, StepId step);

// Removes the ranks' directory, and empties `server_directory`.
void remove_step_files(const std::string& server_directory);

// Removes the user's Open MPI shared memory that no process has open. libpmix does this too, unless it or the rank
// was killed at the wrong moment.
void remove_orphaned_segments();

}  // namespace pmix_custom
