#include "agent/tasks/observer.h"

#include <algorithm>

#include "base/process_state.h"
#include "node/client_gate.h"

namespace pmix_custom {
namespace {

struct RanksProcesses {
    pid_t program = 0;
    std::vector<pid_t> all;  // with the program's workers
};

// The process that has connected is the rank's program, and its descendants are its workers. Until one has, any of the
// task's processes may be doing its work, except those that only wait for a child. The busiest then stands for them.
RanksProcesses processes_of(pid_t task) {
    const pid_t client = client_of(task);
    std::vector<pid_t> family = process_state::family_of(client != 0 ? client : task);
    const auto usage = [](pid_t pid) { return process_state::usage_of(pid).value_or(process_state::Usage{'Z'}); };
    std::erase_if(family, [&](pid_t pid) {
        return pid != client && (usage(pid).state == 'Z' || process_state::waits_for_child(pid));
    });
    if (family.empty()) family = {task};
    return {client != 0 ? client : std::ranges::max(family, {}, [&](pid_t pid) { return usage(pid).cpu_time; }),
            family};
}

}  // namespace

Observer::Observer(EventLoop& loop) : loop_(loop), use_timer_(loop.timer([this] { conclude_use(); })), sampler_(loop) {}

void Observer::observe(const Pids& tasks, UseHandler done) {
    use_handlers_.push_back(std::move(done));
    if (use_timer_->running()) return;
    for (const auto& [rank, task] : tasks) {
        const pid_t program = processes_of(task).program;
        if (const auto usage = process_state::usage_of(program)) {
            cpu_times_.push_back({{rank, static_cast<uint32_t>(program)}, usage->cpu_time});
        }
    }
    observed_at_ = loop_.now();
    use_timer_->start(timing::cpu_window);
}

void Observer::conclude_use() {
    const Duration window = loop_.now() - observed_at_;
    std::vector<control::ProcessUse> uses;
    for (auto [use, earlier] : std::exchange(cpu_times_, {})) {
        const auto usage = process_state::usage_of(static_cast<pid_t>(use.pid));
        if (!usage) continue;
        use.state = usage->state;
        use.cpu_percent = static_cast<uint32_t>(100 * (usage->cpu_time - earlier) / window);
        uses.push_back(use);
    }
    for (const UseHandler& done : std::exchange(use_handlers_, {})) done(uses);
}

void Observer::sample_stacks(const Pids& tasks, SamplerProcess::Handler done) {
    std::map<pid_t, Rank> processes;
    for (const auto& [rank, task] : tasks) {
        for (const pid_t pid : processes_of(task).all) processes.emplace(pid, rank);
    }
    sampler_.sample(std::move(processes), std::move(done));
}

}  // namespace pmix_custom
