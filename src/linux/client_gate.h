// Keeps other users away from the PMIx and PMI servers. Both listen on loopback TCP, and neither protocol proves who
// a client is, so we ask the kernel who owns the other end of each connection. Any thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace pmix_custom {

// The inode of the connection's far end, if the job's user has made it. A refusal is logged.
std::optional<uint64_t> admit_client(int connection);

// It may explain why a rank never connected: its container gave it another uid.
std::optional<uid_t> last_refused_uid();

// For a client on an inherited socket, which all of its task's processes hold. The kernel has named it as the sender.
void note_client(pid_t pid);

// The task itself or its nearest descendant that is one of the latest clients: it was noted, or holds the far end of an
// admitted connection. 0 if there is none that we can see.
pid_t client_of(pid_t task);

}  // namespace pmix_custom
