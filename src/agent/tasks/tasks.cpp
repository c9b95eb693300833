#include "agent/tasks/tasks.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "linux/process_state.h"
#include "protocol/inspection.h"
#include "protocol/timing.h"

namespace pmix_custom {

Tasks::Tasks(EventLoop& loop, bool slurm_reports, EndHandler on_end)
    : loop_(loop),
      observer_(loop),
      slurm_reports_(slurm_reports),
      on_end_(std::move(on_end)),
      memory_kills_(Cgroup::of(getpid(), "memory")),
      core_reader_(loop),
      poll_timer_(loop.timer([this] { poll_without_pidfd(); })),
      term_timer_(loop.timer([this] { signal_all(SIGTERM); })),
      kill_timer_(loop.timer([this] { signal_all(SIGKILL); })) {}

void Tasks::watch(Rank rank, pid_t pid) {
    Task& task = running_[rank] = {pid, process_state::open_pidfd(pid), nullptr, nullptr};
    if (task.pidfd) {
        task.watch = loop_.when_readable(task.pidfd.get(), [this, rank] { exited(rank); });
    } else {
        poll_timer_->start({});
    }
}

Observer::Pids Tasks::pids() const {
    Observer::Pids pids;
    for (const auto& [rank, task] : running_) pids.emplace(rank, task.pid);
    return pids;
}

void Tasks::forget(Rank rank) {
    running_.erase(rank);
}

void Tasks::poll_without_pidfd() {
    std::vector<Rank> gone;
    for (const auto& [rank, task] : running_) {
        if (!task.pidfd && process_state::has_exited(task.pid)) gone.push_back(rank);
    }
    for (const Rank rank : gone) exited(rank);
    if (!running_.empty()) poll_timer_->start(100ms);
}

void Tasks::exited(Rank rank) {
    const auto task = running_.extract(rank);
    const auto status = process_state::wait_status(task.mapped().pid, task.mapped().pidfd);
    if (status || !slurm_reports_) return report(rank, status);
    auto& timer = awaiting_status_[rank] = loop_.timer([this, rank] { report(rank, std::nullopt); });
    timer->start(timing::status_from_slurm);
}

void Tasks::report(Rank rank, std::optional<int> wait_status) {
    awaiting_status_.erase(rank);
    // Through the queue that libpmix's upcalls take, so that it comes after the task's finalize.
    loop_.post([this, rank, wait_status] { on_end_(rank, wait_status); });
}

void Tasks::reaped(Rank rank, int wait_status) {
    if (running_.erase(rank) > 0 || awaiting_status_.contains(rank)) report(rank, wait_status);
}

void Tasks::all_reaped() {
    while (!running_.empty()) exited(running_.begin()->first);
    while (!awaiting_status_.empty()) report(awaiting_status_.begin()->first, std::nullopt);
}

void Tasks::signal(const RankSet& ranks, int signal, std::optional<Duration> grace) {
    for (auto& [rank, task] : running_) {
        if (!ranks.contains(rank)) continue;
        kill(task.pid, signal);
        if (!grace || task.kill_timer) continue;
        task.kill_timer = loop_.timer([pid = task.pid] { kill(pid, SIGKILL); });
        task.kill_timer->start(*grace);
    }
}

void Tasks::signal_all(int signal) const {
    std::set<pid_t> targets;
    for (const auto& [rank, task] : running_) {
        const pid_t group = getpgid(task.pid);
        targets.insert(group > 1 && group != getpgrp() ? -group : task.pid);
    }
    for (const pid_t target : targets) kill(target, signal);
}

void Tasks::terminate(Duration drain, Duration grace, bool ask_first) {
    if (std::exchange(terminating_, true)) return;
    if (ask_first) term_timer_->start(drain);
    kill_timer_->start(drain + grace);
}

bool Tasks::is_running(Rank rank) const {
    const auto task = running_.find(rank);
    return task != running_.end() && !process_state::has_exited(task->second.pid);
}

void Tasks::watch_program(Rank rank, uint32_t pid) {
    const auto program = static_cast<pid_t>(pid);
    const bool is_task = running_.contains(rank) && running_.at(rank).pid == program;
    std::error_code hidden;
    programs_[rank] = {program, is_task ? Fd() : process_state::open_pidfd(program),
                       std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), hidden)};
}

std::optional<int> Tasks::status_of_program(Rank rank) const {
    const auto program = programs_.find(rank);
    if (program == programs_.end() || !process_state::has_exited(program->second.pid)) return std::nullopt;
    return process_state::wait_status(program->second.pid, program->second.pidfd);
}

pid_t Tasks::program_or_task_of(Rank rank) const {
    return programs_.contains(rank) ? programs_.at(rank).pid : running_.at(rank).pid;
}

uint64_t Tasks::peak_memory_kib(Rank rank) const {
    return running_.contains(rank) ? process_state::peak_memory_kib(program_or_task_of(rank)) : 0;
}

std::vector<pid_t> Tasks::survivors() const {
    std::vector<pid_t> tasks;
    for (const auto& [rank, task] : running_) {
        if (!process_state::has_exited(program_or_task_of(rank))) tasks.push_back(task.pid);
    }
    return tasks;
}

control::Findings Tasks::examine() const {
    // libpmix's shared store and Open MPI both take their room in pieces of 4 MiB.
    constexpr uint64_t least_mib = 8;
    control::Findings findings;
    if (memory_kills_.has_kills()) findings.memory = memory_kills_.describe(survivors());
    for (const auto& [what, path] : directories_) {
        struct statvfs room {};
        if (findings.full_directory || statvfs(path.c_str(), &room) != 0 || room.f_blocks == 0) continue;
        const uint64_t free_mib = uint64_t{room.f_bavail} * room.f_frsize >> 20U;
        if (free_mib < least_mib)
            findings.full_directory = {fmt::format("{} {}", what, path), static_cast<uint32_t>(free_mib)};
    }
    return findings;
}

void Tasks::read_core(Rank rank, const PictureHandler& done) {
    const auto program = programs_.find(rank);
    if (program == programs_.end()) return done({});
    core_reader_.sample({{program->second.pid, rank}}, done,
                        {std::string(sampling::of_core), program->second.directory});
}

bool Tasks::is_in_container(Rank rank) const {
    const auto task = running_.find(rank);
    return task != running_.end() && std::ranges::any_of(process_state::family_of(task->second.pid), [](pid_t member) {
               std::error_code hidden;
               return !std::filesystem::equivalent("/", fmt::format("/proc/{}/root", member), hidden) && !hidden;
           });
}

bool Tasks::all_stopped() const {
    return !running_.empty() && std::all_of(running_.begin(), running_.end(), [](const auto& entry) {
        return process_state::is_stopped(entry.second.pid);
    });
}

}  // namespace pmix_custom
