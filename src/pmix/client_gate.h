// libpmix listens on loopback TCP and believes the uid that a client claims. No upcall offers the socket, so the agent
// defines accept() itself, and asks the kernel who owns the other end of each loopback connection.
#pragma once

#include <sys/types.h>

#include <optional>

namespace pmix_custom::pmix {

// It may explain why a rank never connected: its container gave it another uid.
std::optional<uid_t> last_refused_uid();

// Whether the process holds the far end of one of the connections that were admitted last.
bool holds_client_socket(pid_t pid);

}  // namespace pmix_custom::pmix
