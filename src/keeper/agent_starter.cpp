#include "keeper/agent_starter.h"

#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <sys/stat.h>

#include <csignal>

#include "base/text.h"
#include "linux/process_state.h"
#include "protocol/launch.h"
#include "protocol/timing.h"

namespace pmix_custom::keeper {
namespace {

constexpr uint32_t nobodys_id = 65534;

Result<> join_mounts(const Fd& mounts) {
    struct stat ours {};
    struct stat theirs {};
    if (stat("/proc/self/ns/mnt", &ours) != 0 || fstat(mounts.get(), &theirs) != 0)
        return fail_errno("/proc/self/ns/mnt");
    if (ours.st_ino != theirs.st_ino && setns(mounts.get(), CLONE_NEWNS) != 0)
        return fail_errno("joining the job's mounts");
    return {};
}

// A user may have shaped the job's mounts, so root opens nothing once it has joined them.
Result<> become(const User& user, const Fd& mounts) {
    if (auto joined = mounts ? join_mounts(mounts) : Result<>(); !joined) return joined;
    // A site may run slurmd as the one user whose jobs it takes.
    if (geteuid() != 0 && geteuid() == user.uid) return {};
    // The effective gid is not the user's, so that the user can't trace the process before the agent has forbidden it.
    const gid_t unlike = user.gid == nobodys_id ? nobodys_id - 1 : nobodys_id;
    if (setgroups(user.groups.size(), user.groups.data()) != 0) return fail_errno("setgroups");
    if (setresgid(user.gid, unlike, unlike) != 0) return fail_errno("setresgid");
    if (setresuid(user.uid, user.uid, user.uid) != 0) return fail_errno("setresuid");
    return {};
}

}  // namespace

User User::of(const ucred& process) {
    User user{process.uid, process.gid, {}};
    const std::string status = process_state::status_of(process.pid);
    // The pid may have become another user's.
    if (status.find(fmt::format("\nUid:\t{}\t", process.uid)) == std::string::npos) return user;
    for (const std::string_view line : split(status, "\n")) {
        if (!line.starts_with("Groups:")) continue;
        for (const std::string_view word : split(line, " \t")) {
            if (const auto group = parse_number<gid_t>(word)) user.groups.push_back(*group);
        }
    }
    return user;
}

User User::nobody() {
    return geteuid() == 0 ? User{nobodys_id, nobodys_id, {}} : User{geteuid(), getegid(), {}};
}

AgentStarter::AgentStarter(std::string path)
    : path_(std::move(path)), program_(open(path_.c_str(), O_PATH | O_CLOEXEC)) {
    if (!program_) throw std::runtime_error(errno_text(path_));
}

Result<ChildProcess> AgentStarter::start(const User& user, const Fd& mounts, std::vector<std::string> arguments,
                                         const std::map<int, int>& descriptors,
                                         const std::function<void()>& as_root) const {
    arguments.insert(arguments.begin(), {path_, PACKAGE_VERSION});
    const CStrings command(std::move(arguments));
    const CStrings no_variables({});
    const pid_t child = fork();
    if (child < 0) return fail_errno("fork");
    if (child > 0) return ChildProcess(child);

    [&]() noexcept {
        if (as_root) as_root();
        for (const auto& [number, ours] : descriptors) dup2(ours, number);
        const Result<> dropped = become(user, mounts);
        if (dropped) fexecve(dup2(program_.get(), launch::program_fd), command.get(), no_variables.get());
        static_cast<void>(write_all(Fd(STDERR_FILENO), (dropped ? errno_text(path_) : dropped.error().message) + "\n"));
    }();
    _exit(127);
}

void finish(Result<ChildProcess> child) {
    if (child && !child->wait(timing::keeper_patience)) child->signal(SIGKILL);
}

}  // namespace pmix_custom::keeper
