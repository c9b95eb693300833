#include "linux/client_gate.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <mutex>

#include "base/files.h"
#include "base/log.h"
#include "linux/process_state.h"

namespace pmix_custom {
namespace {

union SocketAddress {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

std::optional<SocketAddress> address_of(int socket, int (*query)(int, sockaddr*, socklen_t*)) {
    SocketAddress address{};
    socklen_t length = sizeof address;
    if (query(socket, &address.any, &length) != 0) return std::nullopt;
    return address;
}

void copy_end(const SocketAddress& address, __be32 (&host)[4], __be16& port) {
    if (address.any.sa_family == AF_INET) {
        std::memcpy(host, &address.v4.sin_addr, sizeof address.v4.sin_addr);
        port = address.v4.sin_port;
    } else {
        std::memcpy(host, &address.v6.sin6_addr, sizeof address.v6.sin6_addr);
        port = address.v6.sin6_port;
    }
}

struct FarEnd {
    uid_t owner = 0;
    uint64_t inode = 0;
};

// Asks the kernel who owns the far end of a TCP connection within this network namespace.
Result<FarEnd> far_end_of(int connection) {
    const auto ours = address_of(connection, getsockname);
    const auto theirs = address_of(connection, getpeername);
    if (!ours || !theirs) return fail("it has already gone");

    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } request{};
    request.header = {sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0};
    request.body.sdiag_family = static_cast<uint8_t>(theirs->any.sa_family);
    request.body.sdiag_protocol = IPPROTO_TCP;
    request.body.idiag_states = ~0U;
    inet_diag_sockid& id = request.body.id;
    copy_end(*theirs, id.idiag_src, id.idiag_sport);
    copy_end(*ours, id.idiag_dst, id.idiag_dport);
    id.idiag_cookie[0] = id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

    // The kernel answers within send(), so neither call waits.
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } reply{};
    const Fd kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG));
    if (!kernel || send(kernel.get(), &request, sizeof request, 0) < 0 ||
        recv(kernel.get(), &reply, sizeof reply, 0) < 0) {
        return fail_errno("sock_diag");
    }
    // A socket that has been closed has no owner, and the lookup may then find a listener on the same port.
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY || reply.body.idiag_state != TCP_ESTABLISHED ||
        reply.body.idiag_inode == 0) {
        return fail("the kernel knows no owner for it (it has gone, or the tcp_diag module is missing)");
    }
    return FarEnd{reply.body.idiag_uid, reply.body.idiag_inode};
}

// accept() has no context, and may be called before there is a bridge.
struct Gate {
    static constexpr size_t remembered = 4096;

    std::mutex mutex;
    log::Throttle refusals;
    std::optional<uid_t> refused_uid;
    std::deque<uint64_t> admitted;  // inodes
    std::deque<pid_t> noted;
} gate;

template <class T>
void remember(std::deque<T>& latest, T item) {
    if (latest.size() == Gate::remembered) latest.pop_front();
    latest.push_back(item);
}

}  // namespace

std::optional<uint64_t> admit_client(int connection) {
    const Result<FarEnd> peer = far_end_of(connection);
    const std::lock_guard lock(gate.mutex);
    if (peer && peer->owner == geteuid()) {
        remember(gate.admitted, peer->inode);
        return peer->inode;
    }
    if (peer) gate.refused_uid = peer->owner;
    if (gate.refusals.admit()) {
        log::info(
            "refused a client ({} so far): {}", gate.refusals.count(),
            peer ? fmt::format("it runs as uid {}, and the job as {}", peer->owner, geteuid()) : peer.error().message);
    }
    return std::nullopt;
}

std::optional<uid_t> last_refused_uid() {
    const std::lock_guard lock(gate.mutex);
    return gate.refused_uid;
}

void note_client(pid_t pid) {
    const std::lock_guard lock(gate.mutex);
    remember(gate.noted, pid);
}

pid_t client_of(pid_t task) {
    const auto is_client = [](pid_t pid) {
        const auto remembers = [](const auto& latest, auto item) {
            const std::lock_guard lock(gate.mutex);
            return std::find(latest.rbegin(), latest.rend(), item) != latest.rend();
        };
        return remembers(gate.noted, pid) ||
               process_state::has_socket(pid, [&](uint64_t inode) { return remembers(gate.admitted, inode); });
    };
    if (is_client(task)) return task;
    const std::vector<pid_t> family = process_state::family_of(task);
    const auto found = std::ranges::find_if(family, is_client);
    return found == family.end() ? 0 : *found;
}

}  // namespace pmix_custom
