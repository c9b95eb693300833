// All that the agent does as root once a task has called. Its inputs come from slurmstepd and from the kernel.
#include "agent/root_phase.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <cerrno>

#include "agent/keeper.h"
#include "agent/user.h"

namespace pmix_custom {
namespace {

Result<> join_mounts(const Fd& mounts) {
    struct stat ours {};
    struct stat theirs {};
    if (stat("/proc/self/ns/mnt", &ours) != 0 || fstat(mounts.get(), &theirs) != 0)
        return fail_errno("/proc/self/ns/mnt");
    if (ours.st_ino != theirs.st_ino && setns(mounts.get(), CLONE_NEWNS) != 0)
        return fail_errno("joining the job's mounts");
    return {};
}

// Only root can write to the spool, so nothing in this path is a user's. The directory may be left from a requeued job.
Result<> make_directory(const std::string& path, const User& owner) {
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return fail_errno(path);
    const Fd directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!directory || fstat(directory.get(), &status) != 0) return fail_errno(path);
    if (status.st_uid != geteuid() && status.st_uid != owner.uid) return fail("{} is another user's", path);
    if (fchown(directory.get(), owner.uid, owner.gid) != 0) return fail_errno(path);
    return {};
}

// The agent is outside the job's memory limit, so the kernel should take it before any daemon.
void volunteer_for_oom_killer() {
    const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
    static_cast<void>(write_all(score, "500"));
}

}  // namespace

Result<std::string> leave_root(const launch::SiteInfo& site, const Hook& first, std::span<char> title) {
    const User user{first.task.uid, first.task.gid, first.call.groups};
    const std::string directory = site.spool_directory + "/pmix." + to_string(first.call.step);

    if (auto joined = join_mounts(first.mounts); !joined) return failure_of(joined);
    if (auto made = make_directory(directory, user); !made) return failure_of(made);
    const pid_t agent = fork();
    if (agent < 0) {
        const Failure reason = fail_errno("fork");
        rmdir(directory.c_str());
        return reason;
    }
    if (agent > 0) keep(agent, site, directory, user, title);

    volunteer_for_oom_killer();
    if (auto dropped = become(user); !dropped) return failure_of(dropped);
    return directory;
}

}  // namespace pmix_custom
