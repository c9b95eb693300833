// The programs by which an MPI or PyTorch starts its ranks itself. To Slurm, the launcher or its daemon is the task.
#pragma once

#include <array>
#include <string_view>

#include "base/text.h"

namespace pmix_custom {

// Takes the name of a process or a step: Hydra's for MPICH and Intel MPI, and those of Open MPI 4 and 5.
inline bool is_mpi_launcher(std::string_view name) {
    constexpr auto prefixes =
        std::to_array<std::string_view>({"hydra_pmi_prox", "hydra_bstrap_", "mpirun.", "mpiexec."});
    return starts_with_any(name, prefixes) || name == "mpirun" || name == "mpiexec" || name == "orted" ||
           name == "orterun" || name == "prted" || name == "prterun";
}

// torchrun asks its rendezvous for news ten times a second, whether or not its workers hang. Newer releases rename it.
inline bool is_torchrun(std::string_view name) {
    return name == "torchrun" || name == "pt_elastic";
}

}  // namespace pmix_custom
