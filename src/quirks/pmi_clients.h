// Slurm's libpmi2 learns its rank from the server, but its PMI2_Job_GetRank gives what it has read in PMI_RANK. And it
// reads that only if PMI_ID is unset, which MPICH needs for a port. So that call says 0 on every rank of a port.
#pragma once

#include <string>

namespace pmix_custom::libpmi2 {

// Whether the file is a program or a library that calls it.
bool imports_job_get_rank(const std::string& path);

}  // namespace pmix_custom::libpmi2
