// Keeps a step's variables out of the steps and jobs that its tasks start.
#pragma once

namespace pmix_custom {

// For srun, sbatch and salloc, which pass their own environment on.
void clear_outer_step() noexcept;

}  // namespace pmix_custom
