// The plugin's part in srun. The components of a heterogeneous step, each launched by its own thread, share one.
#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "real_srun.h"
#include "slurm_support.h"
#include "srun/coordinator_thread.h"

namespace pmix_custom {

class SrunStep {
public:
    static constexpr std::string_view async_refusal =
        "srun --async is not supported: srun has to stay and coordinate the step. Run it in the background, or add "
        "--mpi=none.";

    // Adds a component, and the ticket to its launch environment. The first starts the coordinator.
    static Result<SrunStep*> enter(const slurm::StepInfo& info, char*** environment);

    // A component's tasks have ended. After the last, the step is gone and the result is srun's exit code, or 0.
    static int leave(SrunStep* step);

private:
    explicit SrunStep(StepId id) : id_(id), commands_(slurm::srun_components()) {}
    Result<> start(const slurm::StepInfo& info);
    std::vector<slurm_step_id_t> launched();
    std::vector<uint32_t> app_of_each_rank(uint32_t ranks);

    StepId id_;
    std::vector<Component> commands_;
    size_t running_components_ = 0;
    std::mutex mutex_;  // for the next two, which the coordinator's thread reads
    std::vector<slurm_step_id_t> launched_;
    std::set<uint32_t> offsets_;
    std::unique_ptr<CoordinatorThread> coordinator_;
};

}  // namespace pmix_custom
