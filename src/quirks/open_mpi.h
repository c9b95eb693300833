// All that only Open MPI needs of us, apart from its keys, which known_keys.h has.
#pragma once

#include <array>
#include <string_view>

#include "base/crypto.h"
#include "job/ids.h"
#include "job/layout.h"

namespace pmix_custom::open_mpi {

// A spawned rank has this variable if its parent waits for it in MPI_Comm_spawn.
inline constexpr const char* parent_port = "OMPI_PARENT_PORT";

// Release 4 gives this text with every abort.
inline constexpr std::string_view no_abort_text = "N/A";

// MPI_Abort and MPI_Finalize end in a jump to a function of Open MPI's own, and so leave no frame on the stack.
inline std::string_view call_behind(std::string_view function) {
    if (function == "ompi_mpi_abort") return "MPI_Abort";
    return function == "ompi_mpi_finalize" ? "MPI_Finalize" : function;
}

// The names of its files in /dev/shm. The last is a probe, which a rank leaves only if it is killed while it starts.
inline constexpr auto segment_prefixes =
    std::to_array<std::string_view>({"vader_segment.", "sm_segment.", "open_mpi."});

// The variables that every task must have.
Environment variables(const crypto::Secret& secret);

struct Circumstances {
    bool is_oversubscribed = false;
    bool spans_nodes = false;
    bool is_fault_tolerant = false;
};

// The variables that a task gets unless its job has set them.
Environment defaults(const Circumstances& step);

// The variables that mpirun gives a rank.
Environment mpirun_variables(const Layout& layout, Rank rank, uint32_t node_rank);

// Whether `key` is what MPI_Comm_connect looks up, for a port that no step of `own`'s job can have opened.
bool is_port_of_another_job(std::string_view key, StepId own);

// The job's PMIx keys that describe its apps.
KeyValues app_keys(const Layout& layout);

}  // namespace pmix_custom::open_mpi
