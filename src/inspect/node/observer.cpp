#include "inspect/node/observer.h"

#include <algorithm>

#include "base/text.h"
#include "job/environment.h"
#include "linux/cgroup.h"
#include "linux/client_gate.h"
#include "linux/process_state.h"
#include "quirks/launchers.h"

namespace pmix_custom {
namespace {

// The lines are "cpuN USER NICE SYSTEM IDLE IOWAIT ...", in ticks.
std::map<uint32_t, Duration> idle_times() {
    const Duration tick = Duration(1s) / sysconf(_SC_CLK_TCK);
    const std::string all = read_file("/proc/stat", size_t{16} << 20U).value_or("");
    std::map<uint32_t, Duration> idle;
    for (const std::string_view line : split(all, "\n")) {
        const auto words = line.starts_with("cpu") ? split(line, " ") : std::vector<std::string_view>();
        if (const auto cpu = words.size() > 5 ? parse_number<uint32_t>(words[0].substr(3)) : std::nullopt)
            idle[*cpu] =
                tick * (parse_number<int64_t>(words[4]).value_or(0) + parse_number<int64_t>(words[5]).value_or(0));
    }
    return idle;
}

// "0-3,8"
CpuSet cpus_in(std::string_view list) {
    constexpr uint32_t most_cpus = 16384;
    std::vector<uint32_t> cpus;
    for (const std::string_view range : split(list, ",\n")) {
        const size_t dash = range.find('-');
        const uint32_t last = std::min(parse_number<uint32_t>(range.substr(dash + 1)).value_or(0), most_cpus);
        for (uint32_t cpu = parse_number<uint32_t>(range.substr(0, dash)).value_or(0); cpu <= last; ++cpu)
            cpus.push_back(cpu);
    }
    return CpuSet::of(std::move(cpus));
}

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

std::map<pid_t, Rank> all_processes_of(const Observer::Pids& tasks) {
    std::map<pid_t, Rank> processes;
    for (const auto& [rank, task] : tasks) {
        for (const pid_t pid : processes_of(task).all) processes.emplace(pid, rank);
    }
    return processes;
}

bool are_launchers(const Observer::Pids& tasks) {
    return !tasks.empty() && std::ranges::any_of(processes_of(tasks.begin()->second).all, [](pid_t pid) {
        return is_mpi_launcher(process_state::name_of(pid));
    });
}

// An MPI's launcher may have ranks outside the step, so those that we see prove nothing. torchrun's are all its
// children.
std::map<pid_t, Rank> processes_to_watch(const Observer::Pids& tasks) {
    if (are_launchers(tasks)) return {};
    std::map<pid_t, Rank> processes = all_processes_of(tasks);
    std::erase_if(processes, [](const auto& one) {
        const std::vector<pid_t> family = process_state::family_of(one.first);
        return is_torchrun(process_state::name_of(one.first)) && family.size() > 1;
    });
    return processes;
}

}  // namespace

CpuReading CpuReading::of(const std::map<pid_t, Rank>& processes) {
    // The agent's loop stands still meanwhile.
    constexpr size_t most_threads = 4096;
    CpuReading reading{{}, idle_times()};
    for (const auto& [pid, rank] : processes) {
        std::vector<pid_t> threads = process_state::threads_of(pid);
        threads.resize(std::min(threads.size(), std::max<size_t>(most_threads / processes.size(), 1)));
        for (const pid_t thread : threads) {
            // "RUNNING WAITING SLICES", in nanoseconds
            const std::string times = read_head(fmt::format("/proc/{}/task/{}/schedstat", pid, thread), 128);
            const auto words = split(times, " ");
            if (words.size() < 2) continue;
            const int64_t runnable =
                parse_number<int64_t>(words[0]).value_or(0) + parse_number<int64_t>(words[1]).value_or(0);
            reading.threads[thread] = {rank, CpuSet::of(process_state::cpus_of(thread)),
                                       std::chrono::nanoseconds(runnable)};
        }
    }
    return reading;
}

// Without a cpuset for the step, Slurm's variables say only how many CPUs it has.
CpuSet cpus_of_step(pid_t task) {
    const auto cgroup = Cgroup::of(task, "cpuset");
    if (cgroup && cgroup->directory.native().find("/step_") != std::string::npos) {
        const char* file = cgroup->is_v1 ? "cpuset.effective_cpus" : "cpuset.cpus.effective";
        if (CpuSet cpus = cpus_in(read_head(cgroup->directory / file, 4096)); !cpus.empty()) return cpus;
    }
    const CpuSet online = cpus_in(read_head("/sys/devices/system/cpu/online", 4096));
    const auto given = parse_number<uint32_t>(value_of(environment_of_process(task), "SLURM_CPUS_ON_NODE"));
    return given.value_or(0) >= online.size() ? online : CpuSet();
}

std::vector<Crowding> find_crowding(const CpuReading& before, const CpuReading& after, Duration window,
                                    const CpuSet& steps_cpus) {
    CpuSet known = steps_cpus;
    std::map<CpuSet, Crowding> by_cpus;
    for (const auto& [id, thread] : after.threads) {
        known = known.with(thread.cpus);
        if (!before.threads.contains(id) || thread.runnable - before.threads.at(id).runnable < window / 2) continue;
        Crowding& alike = by_cpus[thread.cpus];
        alike.ranks = alike.ranks.with(RankSet::of({thread.rank}));
        ++alike.threads;
    }
    std::vector<Crowding> crowded;
    for (auto& [cpus, alike] : by_cpus) {
        std::vector<uint32_t> idle;
        for (const auto& [cpu, time] : after.idle) {
            const bool was_idle = before.idle.contains(cpu) && time - before.idle.at(cpu) >= window * 3 / 4;
            if (was_idle && known.contains(cpu) && !cpus.contains(cpu)) idle.push_back(cpu);
        }
        if (alike.threads > cpus.size() && !idle.empty())
            crowded.push_back({alike.ranks, alike.threads, cpus, CpuSet::of(std::move(idle))});
    }
    return crowded;
}

Observer::Observer(EventLoop& loop)
    : loop_(loop),
      use_timer_(loop.timer([this] { conclude_use(); })),
      sampler_(loop),
      one_ranks_sampler_(loop),
      watch_(loop) {}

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
    of_launcher_ = are_launchers(tasks);
    observed_at_ = loop_.now();
    reading_ = CpuReading::of(observed_);
    use_timer_->start(timing::cpu_window);
}

void Observer::conclude_use() {
    const Duration window = loop_.now() - observed_at_;
    const CpuReading now = CpuReading::of(observed_);
    control::Observation seen{
        {}, find_crowding(std::exchange(reading_, {}), now, window, steps_cpus_), watch_.holds(), of_launcher_};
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

void Observer::sample_stacks(const Pids& tasks, std::optional<Rank> only, SamplerProcess::Handler done) {
    if (only) {
        if (!tasks.contains(*only)) return done({});
        return one_ranks_sampler_.sample({{processes_of(tasks.at(*only)).program, *only}}, std::move(done));
    }
    sampler_.sample(all_processes_of(tasks),
                    [of_launcher = are_launchers(tasks), done = std::move(done)](StackPicture picture) {
                        picture.of_launcher = of_launcher;
                        done(picture);
                    });
}

void Observer::watch(const Pids& tasks, Duration time, RankWatch::Handler done) {
    watch_.await(
        time, [&] { return processes_to_watch(tasks); }, std::move(done));
}

}  // namespace pmix_custom
