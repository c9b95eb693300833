// The programs by which an MPI starts its ranks itself. To Slurm, their daemons are the tasks.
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

}  // namespace pmix_custom
