// The agent's parent, which cleans up after it.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "agent/user.h"
#include "protocol/launch.h"

namespace pmix_custom {

// The life of the agent's parent, which stays root so that nothing is left of a step however it ends: the user can stop
// or kill the agent, and slurmstepd can die. It reads nothing. If the agent dies, it has a process of the user's
// tell srun. It waits for the step's end, gives the agent time for its goodbyes, has the user's files swept by another
// such process if it did not finish, and removes `directory`.
[[noreturn]] void keep(pid_t agent, const launch::SiteInfo& site, const std::string& directory, const User& user,
                       std::span<char> title);

// Runs `action` in a child that is `user`, and waits for it for a few seconds at most.
void run_as(const User& user, const std::function<void()>& action);

// Closes every descriptor from `first` up.
void close_from(int first);

}  // namespace pmix_custom
