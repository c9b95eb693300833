// Makes pmix_custom srun's default, for `optional spank_pmix_custom.so default` in plugstack.conf. With MpiDefault,
// every srun fails on a host whose plugin is missing or was built for another Slurm. This way such a host keeps
// MpiDefault.
#pragma once

// Slurm's header declares its functions without a linkage.
extern "C" {
#include <slurm/spank.h>
}

namespace pmix_custom {

// For srun, before it reads its variables and options. --mpi and the job's own SLURM_MPI_TYPE still win.
void become_default(spank_t spank) noexcept;

}  // namespace pmix_custom
