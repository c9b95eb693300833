// Keeps the coordinator's loop from blocking on srun's output or on slurmctld, with a thread for each.
#pragma once

#include <memory>

#include "coordinator/srun.h"
#include "io/event_loop.h"
#include "io/worker.h"

namespace pmix_custom {

class ThreadedSrun final : public Srun {
public:
    ThreadedSrun(EventLoop& loop, std::shared_ptr<BlockingSrun> srun)
        : srun_(std::move(srun)), output_(loop), slurm_(loop) {}

    void print(const std::string& message) override;
    void pass_on_output(const std::string& text, bool is_error, Action done) override;
    void seconds_left(std::function<void(std::optional<uint32_t>)> done) override;
    void allocation(Callback<Allocation> done) override;
    void state(std::function<void(SlurmState)> done) override;
    void signal_step(int signal) override;
    void abandon_step(int exit_code) override;

    // Blocks until all output has been written.
    void flush() { output_.drain(); }

private:
    template <class Value, class Done>
    void ask_slurm(Value (BlockingSrun::*question)(), Done done);

    std::shared_ptr<BlockingSrun> srun_;  // a call to slurmctld may outlast us
    Worker output_;
    Worker slurm_;
};

}  // namespace pmix_custom
