// The PMI clients that can't use the port, and how a task finds out that it is about to run one.
//
// - Flux's own client knows no port, and takes its absence for a job of one.
// - Slurm's libpmi2 learns its rank from the server, but its PMI2_Job_GetRank gives what it has read in PMI_RANK. The
//   library reads that only if PMI_ID is unset, and MPICH needs PMI_ID for a port. So that call says 0 on every rank of
//   a port.
// - The port is on the node's loopback network, which a program in a network namespace of its own can't reach.
// - The port refuses other users, and so a setuid program.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "job/environment.h"

namespace pmix_custom::pmi_clients {

struct Needs {
    bool descriptor = false;
    // A launcher such as Flux, among the arguments of a program that may or may not run it.
    std::string doubtful_launcher = {};
};

// Whether srun has been given pyxis's --container-unshare=net, which no task is told.
bool pyxis_leaves_the_network(const Environment& of_srun);

// For the task that is about to run `command`, in a step of so many `ranks`. The search follows shells and known
// wrappers, and touches no file but the programs and scripts that those will run.
Needs needs_of(const std::vector<std::string>& command, const std::string& search_path, uint32_t ranks);

// Whether the file is a program or a library that calls libpmi2's PMI2_Job_GetRank.
bool imports_job_get_rank(const std::string& path);

}  // namespace pmix_custom::pmi_clients
