// The coordinator's way to srun's output and to slurmctld.
#pragma once

#include <vector>

#include "coordinator/failure/termination.h"
#include "coordinator/srun.h"
#include "io/worker.h"
#include "job/ids.h"
#include "job/settings.h"
#include "slurm_private.h"

namespace pmix_custom {

// What slurm.conf and this srun's options say.
EndingRules ending_rules(uint32_t ranks, bool spawned);

// Sees to those parts of `exit` that Slurm's interface can't express.
void enforce_at_exit(ExitCode exit);

// Both block. `command` is that of the last component.
void signal_components(const std::vector<slurm_step_id_t>& components, int signal);
[[noreturn]] void end_srun(const std::vector<std::string>& command, int exit_code);

// Keeps the coordinator's loop from blocking on srun's output or on slurmctld, with a thread for each.
class RealSrun final : public Srun {
public:
    // Gives the components that have been launched so far. A heterogeneous step has several.
    using Components = std::function<std::vector<slurm_step_id_t>()>;

    RealSrun(EventLoop& loop, StepId id, std::vector<std::string> command, Components components);

    void print(const std::string& message) override;
    void pass_on_output(const std::string& text, bool is_error, Action done) override;
    void flush() override { output_.drain(); }
    void seconds_left(std::function<void(std::optional<uint32_t>)> done) override;
    void allocation(Callback<Allocation> done) override;
    void state(std::function<void(SlurmAnswer)> done) override;
    void signal_step(int signal) override;
    void abandon_step(int exit_code) override;

private:
    // `question` may outlast this object, so it holds only copies.
    template <class Question, class Done>
    void ask_slurm(Question question, Done done);

    StepId id_;
    std::vector<std::string> command_;
    Components components_;
    std::optional<TimePoint> earliest_end_;  // by srun's own --time
    Worker output_;
    Worker slurm_;
};

}  // namespace pmix_custom
