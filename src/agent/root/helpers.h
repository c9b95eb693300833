// Root's children, which do for it whatever needs a user's files or words.
#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "agent/root/user.h"
#include "base/time.h"

namespace pmix_custom {

// Runs `action` in a child that has become `user`, in `mounts` if that is open. Negative if there is no child.
pid_t start_helper(const User& user, const Fd& mounts, const std::function<void()>& action);

// Waits for a few seconds at most.
void await_helper(pid_t helper);

// The child's wait status, or nothing if it was stopped or late, and has been killed.
std::optional<int> reap(pid_t child, Duration patience);

// Returns the set of just that signal.
sigset_t block_sigchld();

}  // namespace pmix_custom
