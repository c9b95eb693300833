// Whole messages over a local SOCK_SEQPACKET socket, with descriptors and the sender's credentials.
#pragma once

#include <sys/socket.h>

#include <array>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/files.h"
#include "base/time.h"

namespace pmix_custom {

struct Datagram {
    Bytes content;
    std::vector<Fd> descriptors;
    std::optional<ucred> sender;  // attested by the kernel, if the socket has SO_PASSCRED
};

Result<std::array<Fd, 2>> socket_pair(int type);

// A datagram takes at most two descriptors.
Result<> send_datagram(int socket, const Rope& content, const std::vector<int>& descriptors, Duration timeout);

// The error is `closed` at the end of input, and `timed_out` if nothing came.
Result<Datagram> receive_datagram(int socket, Duration timeout);
// Leaves the datagram in the socket, and returns copies of its descriptors.
Result<Datagram> peek_at_datagram(int socket, Duration timeout);

// False if none of `events` came in time. A hang-up always counts.
bool await(int fd, short events, Duration timeout);

}  // namespace pmix_custom
