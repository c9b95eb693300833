#include "agent/job_cgroup.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "base/log.h"
#include "base/process_state.h"
#include "base/text.h"
#include "protocol/timing.h"

namespace pmix_custom::job_cgroup {
namespace {

void kill_members(const std::string& cgroup) {
    const std::string members = read_file(cgroup + "/cgroup.procs", size_t{1} << 20U).value_or("");
    for (const std::string_view member : split(members, "\n")) {
        if (const pid_t pid = parse_number<pid_t>(member).value_or(0); pid > 0) kill(pid, SIGKILL);
    }
}

// Slurm holds this lock from making a job's cgroup until it has made a step's inside it.
void remove_if_empty(const std::filesystem::path& job) {
    constexpr std::string_view v1_root = "/sys/fs/cgroup/memory/";
    const bool is_v1 = job.native().starts_with(v1_root);
    const Fd lock(open(is_v1 ? v1_root.data() : job.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (flock(lock.get(), LOCK_EX) != 0 || rmdir(job.c_str()) != 0) return;
    if (is_v1) rmdir(job.parent_path().c_str());  // the user's
}

}  // namespace

std::optional<std::string> make(pid_t task, StepId step) {
    const std::string tasks = process_state::cgroup_of(task, "memory").value_or("");
    const size_t end_of_job = tasks.rfind(fmt::format("/step_{}", step.step));
    if (end_of_job == std::string::npos) return std::nullopt;
    std::string path = fmt::format("{}/pmix_custom.{}.XXXXXX", tasks.substr(0, end_of_job), step.step);
    if (mkdtemp(path.data()) != nullptr) return path;
    log::info("the agent's memory is not charged to the job: {}", errno_text(path));
    return std::nullopt;
}

Result<> enter(const std::string& cgroup) {
    return write_to(cgroup + "/cgroup.procs", "0");
}

Result<> remove(const std::string& cgroup) {
    const TimePoint due = std::chrono::steady_clock::now() + timing::keeper_patience;
    while (rmdir(cgroup.c_str()) != 0) {
        if (errno == ENOENT) return {};  // since a reboot
        if (errno != EBUSY || std::chrono::steady_clock::now() > due) return fail_errno("can't remove " + cgroup);
        kill_members(cgroup);
        std::this_thread::sleep_for(2ms);
    }
    remove_if_empty(std::filesystem::path(cgroup).parent_path());
    return {};
}

}  // namespace pmix_custom::job_cgroup
