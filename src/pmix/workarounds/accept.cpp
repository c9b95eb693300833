#include "pmix/workarounds/accept.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <atomic>
#include <cerrno>

#include "base/fd.h"
#include "node/client_gate.h"

namespace pmix_custom::pmix {
namespace {

// accept() has no context, and may be called before there is a bridge.
std::atomic<size_t> accepted_count = 0;

// The fabric libraries call accept() too, for their peers on other nodes.
bool listens_on_loopback(int listener) {
    union {
        sockaddr any;
        sockaddr_in v4;
        sockaddr_in6 v6;
    } address{};
    socklen_t length = sizeof address;
    if (getsockname(listener, &address.any, &length) != 0) return true;
    if (address.any.sa_family == AF_INET) return ntohl(address.v4.sin_addr.s_addr) >> 24U == IN_LOOPBACKNET;
    return address.any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
}

bool may_pass(int listener, int connection) {
    if (!listens_on_loopback(listener)) return true;
    if (!admit_client(connection)) return false;
    ++accepted_count;
    return true;
}

}  // namespace

size_t accepted_connections() {
    return accepted_count;
}

}  // namespace pmix_custom::pmix

extern "C" __attribute__((visibility("default"))) int accept(int fd, sockaddr* addr, socklen_t* addr_len) {
    using namespace pmix_custom;
    Fd connection(accept4(fd, addr, addr_len, SOCK_CLOEXEC));
    if (!connection) return -1;
    try {
        if (pmix::may_pass(fd, connection.get())) return connection.release();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): in doubt, refuse
    }
    connection.reset();
    errno = EAGAIN;  // after any other error, some libpmix stops listening
    return -1;
}
