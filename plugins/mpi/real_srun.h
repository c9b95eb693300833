// The coordinator's way to srun's output and to slurmctld.
#pragma once

#include <mutex>
#include <vector>

#include "coordinator/srun.h"
#include "job/ids.h"
#include "job/settings.h"
#include "slurm_private.h"

namespace pmix_custom {

// What slurm.conf and this srun's options say.
EndingRules ending_rules(uint32_t ranks, bool spawned);

// For a failure whose own exit code we don't know: srun's stands, unless that is 0.
void forbid_success();

// Its calls come from several threads.
class RealSrun final : public BlockingSrun {
public:
    // `command` is that of the last component.
    RealSrun(StepId id, std::vector<std::string> command);

    // A heterogeneous step has several.
    void add_component(slurm_step_id_t component);

    void print(const std::string& message) override;
    void pass_on_output(const std::string& text, bool is_error) override;
    std::optional<uint32_t> seconds_left() override;
    Result<Allocation> allocation() override;
    SlurmState state() override;
    void signal_step(int signal) override;
    void abandon_step(int exit_code) override;

private:
    std::vector<slurm_step_id_t> components();

    StepId id_;
    std::vector<std::string> command_;
    std::optional<TimePoint> earliest_end_;  // by srun's own --time
    std::mutex mutex_;
    std::vector<slurm_step_id_t> components_;
};

}  // namespace pmix_custom
