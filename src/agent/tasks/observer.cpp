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
        const auto [program, all] = processes_of(task);
        for (const pid_t pid : all) observed_.emplace(pid, rank);
        if (const auto usage = process_state::usage_of(program)) {
            cpu_times_.push_back({{rank, static_cast<uint32_t>(program)}, usage->cpu_time});
        }
    }
    if (!tasks.empty()) steps_cpus_ = cpus_of_step(tasks.begin()->second);
    observed_at_ = loop_.now();
    reading_ = CpuReading::of(observed_);
    use_timer_->start(timing::cpu_window);
}

void Observer::conclude_use() {
    const Duration window = loop_.now() - observed_at_;
    const CpuReading now = CpuReading::of(observed_);
    control::Observation seen{{}, find_crowding(std::exchange(reading_, {}), now, window, steps_cpus_)};
    std::map<Rank, control::ProcessUse> totals;
    for (const auto& [id, thread] : now.threads) totals[thread.rank].cpus = totals[thread.rank].cpus.with(thread.cpus);
    for (const auto& [pid, rank] : std::exchange(observed_, {})) {
        const auto usage = process_state::usage_of(pid).value_or(process_state::Usage());
        totals[rank].threads += usage.threads;
        totals[rank].memory_kib += usage.memory_kib;
    }
    for (const auto& [program, earlier] : std::exchange(cpu_times_, {})) {
        const auto usage = process_state::usage_of(static_cast<pid_t>(program.pid));
        if (!usage) continue;
        const control::ProcessUse& total = totals[program.rank];
        const auto percent = static_cast<uint32_t>(100 * (usage->cpu_time - earlier) / window);
        seen.processes.push_back(
            {program.rank, program.pid, usage->state, percent, total.cpus, total.threads, total.memory_kib});
    }
    for (const UseHandler& done : std::exchange(use_handlers_, {})) done(seen);
}

void Observer::sample_stacks(const Pids& tasks, SamplerProcess::Handler done) {
    std::map<pid_t, Rank> processes;
    for (const auto& [rank, task] : tasks) {
        for (const pid_t pid : processes_of(task).all) processes.emplace(pid, rank);
    }
    sampler_.sample(std::move(processes), std::move(done));
}

}  // namespace pmix_custom
