// What srun's command shows of the programs that a step will run. Each spares one kind of program a variable that
// would break it.
#pragma once

#include <tuple>

namespace pmix_custom {

struct TaskNeeds {
    // Up to Open MPI 4, mpirun refuses to start where OMPI_UNIVERSE_SIZE is set.
    bool may_run_mpirun = false;
    // libpmi2's PMI2_Job_GetRank says 0 where PMI_ID is set, which a PMI port needs.
    bool needs_pmi_fd = false;

    static auto fields(auto& m) { return std::tie(m.may_run_mpirun, m.needs_pmi_fd); }
};

}  // namespace pmix_custom
