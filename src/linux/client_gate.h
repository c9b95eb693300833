// Keeps other users away from the PMIx and PMI servers. Both listen on loopback TCP, and neither protocol proves who
// a client is, so we ask the kernel who owns the other end of each connection. Any thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace pmix_custom {

// The inode of the connection's far end, if the job's user has made it. A refusal is logged.
std::optional<uint64_t> admit_client(int connection);

// The uid of the last client that was refused. A rank that never connected may have got it from its container.
std::optional<uid_t> last_refused_uid();

// Notes a client that the kernel has named as a sender. The socket alone would not tell, if all of a task's processes
// have inherited it.
void note_client(pid_t pid);

// Finds a recent client among a task and its descendants, nearest first: a process that was noted, or that holds the
// far end of an admitted connection. Returns 0 if we can see none.
pid_t client_of(pid_t task);

}  // namespace pmix_custom
