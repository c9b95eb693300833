#include "keeper/job_cgroup.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "linux/cgroup.h"
#include "protocol/timing.h"

namespace pmix_custom::keeper::job_cgroup {
namespace {

void kill_members(const std::string& cgroup) {
    const std::string members = read_file(cgroup + "/cgroup.procs", size_t{1} << 20U).value_or("");
    for (const std::string_view member : split(members, "\n")) {
        if (const pid_t pid = parse_number<pid_t>(member).value_or(0); pid > 0) kill(pid, SIGKILL);
    }
}

// Slurm holds this lock while it makes or removes a job's cgroup.
Fd lock_hierarchy(const std::filesystem::path& job) {
    Cgroup ours = Cgroup::of(getpid(), "memory").value_or(Cgroup());
    if (!job.native().starts_with((ours.mount / "").native())) ours = Cgroup::of(getpid(), "devices").value_or(ours);
    Fd lock(open((ours.is_v1 ? ours.mount : job.parent_path()).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return flock(lock.get(), LOCK_EX) == 0 ? std::move(lock) : Fd();
}

// Returns errno, or 0.
int remove_with_empty_parents(const std::filesystem::path& cgroup) {
    const std::filesystem::path job = cgroup.parent_path();
    const Fd lock = lock_hierarchy(job);
    if (rmdir(cgroup.c_str()) != 0) return errno;
    // Under cgroup v1, the job's is inside its user's.
    if (lock && rmdir(job.c_str()) == 0 && job.parent_path().filename().native().starts_with("uid_"))
        rmdir(job.parent_path().c_str());
    return 0;
}

}  // namespace

std::vector<std::string> make(pid_t task, StepId step) {
    const std::string name = fmt::format("pmix_custom.{}.{:08x}", step.step, crypto::random_below(UINT32_MAX));
    std::vector<std::string> made;
    // Everybody may read the cgroups, like Slurm's own. A monitor that walks a node's cgroups stops at one that it
    // can't read.
    const mode_t usual_mask = umask(022);
    for (const char* controller : {"memory", "devices"}) {
        const std::string tasks = Cgroup::of(task, controller).value_or(Cgroup()).directory;
        const size_t end_of_job = tasks.rfind(fmt::format("/step_{}", step.step));
        const std::string path = tasks.substr(0, end_of_job) + "/" + name;
        if (end_of_job == std::string::npos || (!made.empty() && made.front() == path)) continue;
        if (mkdir(path.c_str(), 0755) == 0) {
            made.push_back(path);
        } else {
            log::info("the agent is outside one of the job's cgroups: {}", errno_text(path));
        }
    }
    umask(usual_mask);
    return made;
}

Fd watch_memory(pid_t task) {
    Fd events(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const auto step = Cgroup::of(task, "memory").value_or(Cgroup()).enclosing_step();
    if (!step || !step->is_v1) return events;
    const Fd control(open((step->directory / "memory.oom_control").c_str(), O_RDONLY | O_CLOEXEC));
    static_cast<void>(
        write_to(step->directory / "cgroup.event_control", fmt::format("{} {}", events.get(), control.get())));
    return events;
}

Result<> enter(const std::string& cgroup) {
    return write_to(cgroup + "/cgroup.procs", "0");
}

Result<> remove(const std::string& cgroup) {
    const TimePoint due = from_now(timing::keeper_patience);
    while ((errno = remove_with_empty_parents(cgroup)) != 0) {
        if (errno == ENOENT) return {};  // since a reboot
        if (errno != EBUSY || from_now(0s) > due) return fail_errno("can't remove " + cgroup);
        kill_members(cgroup);
        std::this_thread::sleep_for(2ms);
    }
    return {};
}

}  // namespace pmix_custom::keeper::job_cgroup
