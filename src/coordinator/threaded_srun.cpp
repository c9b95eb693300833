#include "coordinator/threaded_srun.h"

namespace pmix_custom {

void ThreadedSrun::print(const std::string& message) {
    output_.run([srun = srun_, message] { srun->print(message); });
}

void ThreadedSrun::pass_on_output(const std::string& text, bool is_error, Action done) {
    output_.run([srun = srun_, text, is_error] { srun->pass_on_output(text, is_error); }, std::move(done));
}

template <class Value, class Done>
void ThreadedSrun::ask_slurm(Value (BlockingSrun::*question)(), Done done) {
    const auto answer = std::make_shared<Value>();
    slurm_.run([srun = srun_, question, answer] { *answer = ((*srun).*question)(); },
               [answer, done = std::move(done)] { done(std::move(*answer)); });
}

void ThreadedSrun::seconds_left(std::function<void(std::optional<uint32_t>)> done) {
    ask_slurm(&BlockingSrun::seconds_left, std::move(done));
}

void ThreadedSrun::allocation(Callback<Allocation> done) {
    ask_slurm(&BlockingSrun::allocation, std::move(done));
}

void ThreadedSrun::state(std::function<void(SlurmState)> done) {
    ask_slurm(&BlockingSrun::state, std::move(done));
}

void ThreadedSrun::signal_step(int signal) {
    slurm_.run([srun = srun_, signal] { srun->signal_step(signal); });
}

// After the line that says why.
void ThreadedSrun::abandon_step(int exit_code) {
    output_.run([srun = srun_, exit_code] { srun->abandon_step(exit_code); });
}

}  // namespace pmix_custom
