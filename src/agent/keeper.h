// The agent's parent, which cleans up after it.
#pragma once

#include <span>
#include <string>

#include "agent/user.h"

namespace pmix_custom {

// The life of the agent's parent, which stays root so that nothing is left of a step however it ends: the user can stop
// or kill the agent, and slurmstepd can die. It reads nothing. It waits for the step's end, gives the agent a few
// seconds to finish, has the user's files swept by a process of the user's if it did not, and removes `directory`.
[[noreturn]] void keep(pid_t agent, const std::string& directory, const User& user, std::span<char> title);

// Closes every descriptor from `first` up.
void close_from(int first);

}  // namespace pmix_custom
