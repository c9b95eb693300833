// libpmix listens on loopback TCP and believes the uid that a client claims. No upcall offers the socket, so the agent
// defines accept() itself, and asks the kernel who owns the other end of each loopback connection.
#pragma once

#include <sys/types.h>

#include "base/result.h"

namespace pmix_custom::pmix {

// The owner of the socket at the far end of a TCP connection within this network namespace.
Result<uid_t> owner_of_peer(int connection);

}  // namespace pmix_custom::pmix
