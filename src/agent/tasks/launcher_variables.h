// The variables of other launchers, which a task gets only under PMIxExport: some libraries act on their mere presence.
#pragma once

#include "node/step.h"
#include "protocol/control.h"

namespace pmix_custom {

// Those of Open MPI's mpirun and of MPICH's Hydra.
Environment mpirun_variables(const Step& step, Rank rank, uint32_t node_rank);

// Those of torchrun, for PyTorch's env:// method.
Environment torch_variables(const Step& step, Rank rank, const control::Rendezvous& rendezvous);

}  // namespace pmix_custom
