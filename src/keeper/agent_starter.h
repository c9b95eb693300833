// Starts the agent's program as a user. Whatever needs a user's files or words is done there, and never by root.
#pragma once

#include <sys/socket.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/process.h"

namespace pmix_custom::keeper {

struct User {
    uid_t uid = 0;
    gid_t gid = 0;
    std::vector<gid_t> groups;

    // The owner of a process, by the kernel's word.
    static User of(const ucred& process);
    // A user without rights, for a step whose own is unknown.
    static User nobody();
};

class AgentStarter {
public:
    // Opens the program now, so that an upgrade does not change it during the step. Throws if it is missing.
    explicit AgentStarter(std::string path);

    // The child runs `as_root`, joins `mounts` if that is open, drops root, and only then becomes the agent.
    // `descriptors` maps a number in the child to one of ours. A failure goes to the child's standard error.
    Result<ChildProcess> start(const User& user, const Fd& mounts, std::vector<std::string> arguments,
                               const std::map<int, int>& descriptors = {},
                               const std::function<void()>& as_root = {}) const;

private:
    std::string path_;
    Fd program_;
};

// Gives a child a few seconds to end, and then kills it.
void finish(Result<ChildProcess> child);

}  // namespace pmix_custom::keeper
