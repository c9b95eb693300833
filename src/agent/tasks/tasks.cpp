#include "agent/tasks/tasks.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <set>

#include "base/process.h"
#include "linux/process_state.h"
#include "protocol/inspection.h"
#include "protocol/launch.h"
#include "protocol/timing.h"

namespace pmix_custom {
namespace {

constexpr Duration poll_period = 100ms;

std::optional<control::FullDirectory> first_full(const Tasks::Directories& directories) {
    // libpmix's shared store and Open MPI both take their room in pieces of 4 MiB.
    constexpr uint64_t least_mib = 8;
    for (const auto& [what, path, is_nodes] : directories) {
        struct statvfs room {};
        if (statvfs(path.c_str(), &room) != 0 || room.f_blocks == 0) continue;
        const uint64_t free_mib = uint64_t{room.f_bavail} * room.f_frsize >> 20U;
        if (free_mib < least_mib)
            return {{fmt::format("{} {}", what, path), static_cast<uint32_t>(free_mib), is_nodes}};
    }
    return std::nullopt;
}

}  // namespace

Tasks::Tasks(EventLoop& loop, bool slurm_reports, EndHandler on_end)
    : loop_(loop),
      observer_(loop),
      slurm_reports_(slurm_reports),
      on_end_(std::move(on_end)),
      core_reader_(loop),
      poll_timer_(loop.timer([this] { poll_for_ends(); })),
      term_timer_(loop.timer([this] { signal_all(SIGTERM); })),
      kill_timer_(loop.timer([this] { signal_all(SIGKILL); })) {}

void Tasks::watch(Rank rank, pid_t pid, bool waits_for_children) {
    if (!std::exchange(has_sought_cgroup_, true)) {
        if (const auto cgroup = Cgroup::of(pid, "memory")) memory_kills_.emplace(*cgroup, Fd(launch::oom_events_fd));
    }
    Task& task = running_[rank] = {pid, process_state::open_pidfd(pid), nullptr, nullptr,
                                   waits_for_children ? Cgroup::of(pid, "memory") : std::nullopt};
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

void Tasks::poll_for_ends() {
    std::vector<Rank> gone;
    for (const auto& [rank, task] : running_) {
        if (!task.pidfd && process_state::has_exited(task.pid)) gone.push_back(rank);
    }
    for (const Rank rank : gone) exited(rank);
    std::erase_if(lingering_, [this](const auto& task) {
        const bool is_over = !task.second.cgroup.is_populated();
        if (is_over) ended(task.first, task.second.wait_status);
        return is_over;
    });
    const auto lacks_pidfd = [](const auto& task) { return !task.second.pidfd; };
    if (!lingering_.empty() || std::ranges::any_of(running_, lacks_pidfd)) poll_timer_->start(poll_period);
}

void Tasks::exited(Rank rank) {
    const auto task = running_.extract(rank);
    const auto status = process_state::wait_status(task.mapped().pid, task.mapped().pidfd);
    const std::optional<Cgroup>& cgroup = task.mapped().cgroup;
    if (!cgroup || !cgroup->is_populated()) return ended(rank, status);
    lingering_[rank] = {*cgroup, status};
    poll_timer_->start(poll_period);
}

void Tasks::ended(Rank rank, std::optional<int> wait_status) {
    if (wait_status || !slurm_reports_) return report(rank, wait_status);
    auto& timer = awaiting_status_[rank] = loop_.timer([this, rank] { report(rank, std::nullopt); });
    timer->start(timing::status_from_slurm);
}

void Tasks::report(Rank rank, std::optional<int> wait_status) {
    awaiting_status_.erase(rank);
    // Through the queue that libpmix's upcalls take, so that it comes after the task's finalize.
    loop_.post([this, rank, wait_status] { on_end_(rank, wait_status); });
}

void Tasks::reaped(Rank rank, int wait_status) {
    if (running_.erase(rank) + lingering_.erase(rank) > 0 || awaiting_status_.contains(rank)) report(rank, wait_status);
}

void Tasks::all_reaped() {
    while (!running_.empty()) exited(running_.begin()->first);
    for (const auto& [rank, task] : std::exchange(lingering_, {})) report(rank, task.wait_status);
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
    return lingering_.contains(rank) || (task != running_.end() && !process_state::has_exited(task->second.pid));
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

bool Tasks::may_dump_core(uint32_t pid) const {
    return process_state::may_dump_core(static_cast<pid_t>(pid));
}

std::optional<MemoryKills::Count> Tasks::take_memory_kills() {
    return memory_kills_ ? std::optional(memory_kills_->take_new(loop_.now())) : std::nullopt;
}

// The victim may still be giving its memory back, so the cgroup's total would say nothing of the survivors'.
control::MemoryKill Tasks::describe_memory_kill(const std::vector<Rank>& survivors) const {
    uint64_t kib = 0;
    for (const Rank rank : survivors) {
        for (const pid_t member : process_state::family_of(running_.at(rank).pid))
            kib += process_state::anonymous_memory_kib(member);
    }
    return memory_kills_.value().describe(static_cast<uint32_t>(survivors.size()), kib << 10U);
}

bool Tasks::is_dying(Rank rank, bool or_program) const {
    return !running_.contains(rank) || process_state::is_dying(running_.at(rank).pid) ||
           (or_program && process_state::is_dying(program_or_task_of(rank)));
}

// A file system can hang, so a thread asks it, and only one at a time. Ranks that die together share an answer.
std::optional<control::FullDirectory> Tasks::find_full_directory() {
    const auto has_answer = [this](Duration wait) {
        return full_directory_.wait_for(wait) == std::future_status::ready;
    };
    if (!full_directory_.valid() || (loop_.now() >= full_directory_expires_ && has_answer({}))) {
        std::packaged_task<std::optional<control::FullDirectory>()> question(std::bind_front(first_full, directories_));
        full_directory_ = question.get_future();
        full_directory_expires_ = loop_.now() + timing::better_cause;
        thread_without_signals(std::move(question)).detach();
        has_answer(timing::file_system_answer);
    }
    return has_answer({}) ? full_directory_.get() : std::nullopt;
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
