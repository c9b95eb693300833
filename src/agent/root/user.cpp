#include "agent/root/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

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

}  // namespace

Result<> become(const User& user, const Fd& mounts) {
    if (auto joined = mounts ? join_mounts(mounts) : Result<>(); !joined) return joined;
    // A site may run slurmd as the one user whose jobs it takes, who can't set groups and has no need to.
    if (geteuid() == 0 && setgroups(user.groups.size(), user.groups.data()) != 0) return fail_errno("setgroups");
    if (setresgid(user.gid, user.gid, user.gid) != 0) return fail_errno("setresgid");
    if (setresuid(user.uid, user.uid, user.uid) != 0) return fail_errno("setresuid");

    // The change of uid has done this, unless the job is root's own or slurmd runs with unusual securebits.
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    if (syscall(SYS_capset, &header, none.data()) != 0) return fail_errno("capset");
    if (prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("prctl");
    return {};
}

}  // namespace pmix_custom
