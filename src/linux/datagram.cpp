#include "linux/datagram.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

namespace pmix_custom {
namespace {

constexpr size_t max_descriptors = 2;

struct alignas(cmsghdr) ControlSpace {
    std::array<char, CMSG_SPACE(max_descriptors * sizeof(int)) + CMSG_SPACE(sizeof(ucred))> bytes{};
};

void read_control(msghdr& message, Datagram& datagram) {
    for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS) std::memcpy(&datagram.sender.emplace(), CMSG_DATA(part), sizeof(ucred));
        if (part->cmsg_type != SCM_RIGHTS) continue;
        for (size_t offset = 0; CMSG_LEN(offset) < part->cmsg_len; offset += sizeof(int)) {
            int fd = -1;
            std::memcpy(&fd, CMSG_DATA(part) + offset, sizeof fd);
            datagram.descriptors.emplace_back(fd);
        }
    }
}

Result<Datagram> take_datagram(int socket, Duration timeout, int flags) {
    if (!await(socket, POLLIN, timeout)) return fail(Errc::timed_out, "no answer in time");
    // The sender's socket buffer bounds the size.
    const ssize_t size = recv(socket, nullptr, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);
    if (size <= 0) return fail(Errc::closed, "it has gone");

    Buffer buffer(static_cast<size_t>(size));
    iovec vector{buffer.span().data(), buffer.size()};
    ControlSpace control;
    msghdr message{};
    message.msg_iov = &vector;
    message.msg_iovlen = 1;
    message.msg_control = control.bytes.data();
    message.msg_controllen = control.bytes.size();
    if (recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC | MSG_DONTWAIT) != size) return fail_errno("recvmsg");

    Datagram datagram{buffer.share(), {}, {}};
    read_control(message, datagram);
    if ((message.msg_flags & MSG_CTRUNC) != 0) return fail("out of file descriptors");
    return datagram;
}

}  // namespace

Result<std::array<Fd, 2>> socket_pair(int type) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("socketpair");
    return std::array{Fd(ends[0]), Fd(ends[1])};
}

bool await(int fd, short events, Duration timeout) {
    const TimePoint due = from_now(timeout);
    pollfd interest{fd, events, 0};
    for (;;) {
        const auto left_ms = std::chrono::ceil<std::chrono::milliseconds>(due - from_now(0s)).count();
        if (poll(&interest, 1, static_cast<int>(std::clamp<long>(left_ms, 0, INT_MAX))) > 0) return true;
        if (from_now(0s) >= due) return false;
    }
}

Result<> send_datagram(int socket, const Rope& content, const std::vector<int>& descriptors, Duration timeout) {
    const Bytes whole = content.flatten();
    iovec vector{const_cast<char*>(whole.data()), whole.size()};
    ControlSpace control;
    msghdr message{};
    message.msg_iov = &vector;
    message.msg_iovlen = 1;
    if (!descriptors.empty()) {
        const size_t size = std::min(descriptors.size(), max_descriptors) * sizeof(int);
        message.msg_control = control.bytes.data();
        message.msg_controllen = CMSG_SPACE(size);
        cmsghdr* rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(size);
        std::memcpy(CMSG_DATA(rights), descriptors.data(), size);
    }
    const TimePoint due = from_now(timeout);
    while (sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0) {
        if (errno != EAGAIN && errno != EINTR) return fail_errno();
        if (from_now(0s) >= due || !await(socket, POLLOUT, due - from_now(0s)))
            return fail(Errc::timed_out, "no answer in time");
    }
    return {};
}

Result<Datagram> receive_datagram(int socket, Duration timeout) {
    return take_datagram(socket, timeout, 0);
}

Result<Datagram> peek_at_datagram(int socket, Duration timeout) {
    return take_datagram(socket, timeout, MSG_PEEK);
}

}  // namespace pmix_custom
