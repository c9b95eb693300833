#include "pmix/workarounds/gate.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <span>

#include "base/files.h"
#include "base/text.h"
#include "base/wire.h"
#include "linux/client_gate.h"
#include "linux/datagram.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom::pmix {
namespace {

using namespace std::string_view_literals;

// The hooks have no context, and run on any thread.
struct Gate {
    std::mutex mutex;
    bool is_closed = false;
    bool requires_munge = false;
    std::optional<sockaddr_in> libpmix;  // its listener; PMI and the transports accept connections too
    bool has_seen_libpmix = false;
    Greeting latest;
    size_t admitted = 0;
    std::map<int, ino_t> ungreeted;  // the inodes of admitted sockets, since descriptors are reused
} gate;

ino_t inode_of(int socket) {
    struct stat status {};
    return fstat(socket, &status) == 0 ? status.st_ino : 0;
}

bool may_be_at(int listener, const sockaddr_in& expected) {
    sockaddr_in address{};
    socklen_t length = sizeof address;
    if (getsockname(listener, reinterpret_cast<sockaddr*>(&address), &length) != 0) return true;
    return address.sin_family == AF_INET && address.sin_port == expected.sin_port &&
           (address.sin_addr.s_addr == expected.sin_addr.s_addr || address.sin_addr.s_addr == INADDR_ANY);
}

bool may_pass(int listener, int connection) {
    const std::lock_guard lock(gate.mutex);
    const bool is_libpmix = gate.libpmix && may_be_at(listener, *gate.libpmix);
    gate.has_seen_libpmix |= is_libpmix;
    if (gate.is_closed) return false;
    if (!is_libpmix) return true;
    if (!admit_client(connection)) return false;
    ++gate.admitted;
    gate.ungreeted[connection] = inode_of(connection);
    return true;
}

// A greeting begins with the security module's name and a null, the credential's length, and the credential.
// Returns the name and its null, or nothing if the message is no greeting.
std::string_view module_in(std::span<const char> message) {
    for (const std::string_view name : {"native\0"sv, "munge\0"sv, "none\0"sv}) {
        if (message.size() >= name.size() + sizeof(uint32_t) && std::string_view(message.data(), name.size()) == name)
            return name;
    }
    return {};
}

// After the credential come a flag, the namespace and its null, the rank, and then the release and the format as text.
Greeting greeting_in(std::string_view message, std::string_view module) {
    const auto skip = [&](size_t bytes) { message.remove_prefix(std::min(bytes, message.size())); };
    const auto text = [&] {
        const std::string_view found = message.substr(0, message.find('\0'));
        skip(found.size() + 1);
        return std::string(found.substr(0, 40));
    };
    skip(module.size() + sizeof(uint32_t) + wire::load<uint32_t>(&message[module.size()]) + 1);
    text();
    skip(sizeof(uint32_t));
    return {text(), text(), message.find("ds21\0"sv) != std::string::npos};
}

// The greeting keeps its length: what the name loses goes to the credential, which "none" does not read.
void waive_credential(std::span<char> greeting, std::string_view module) {
    constexpr std::string_view none = "none\0"sv;
    const size_t length = wire::load<uint32_t>(&greeting[module.size()]) + module.size() - none.size();
    none.copy(greeting.data(), none.size());
    wire::store(&greeting[none.size()], static_cast<uint32_t>(length));
}

bool has_hung_up(int connection) {
    char next = 0;
    return recvfrom(connection, &next, 1, MSG_PEEK | MSG_DONTWAIT, nullptr, nullptr) == 0;
}

// False if the client is to be dropped, which then happens before libpmix has touched the rank's record.
bool may_read(int connection, std::span<char> message, bool is_surely_libpmix) {
    const std::string_view module = module_in(message);
    if (module.empty()) return true;
    const std::lock_guard lock(gate.mutex);
    const auto admitted = gate.ungreeted.extract(connection);
    if (admitted.empty() || admitted.mapped() != inode_of(connection)) return !is_surely_libpmix;
    if (has_hung_up(connection)) return false;
    gate.latest = greeting_in({message.data(), message.size()}, module);
    if (gate.requires_munge) return module == "munge\0"sv;
    waive_credential(message, module);
    return true;
}

// Returns once the listener has taken a connection and dropped it. Without the gate, libpmix does so at its end.
Result<> knock(const tcp::Endpoint& listener) {
    const Fd caller(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(caller.get(), listener.address(), listener.length) != 0) return fail_errno("can't reach libpmix");
    shutdown(caller.get(), SHUT_WR);
    if (!await(caller.get(), POLLIN, 30s)) return fail("libpmix takes no connections");
    return {};
}

}  // namespace

void close_gate(bool require_munge) {
    const std::lock_guard lock(gate.mutex);
    gate.is_closed = true;
    gate.requires_munge = require_munge;
}

Result<std::string> open_gate(std::string_view uri) {
    // "NAMESPACE.RANK;tcp4://127.0.0.1:PORT"
    const std::string endpoint(uri.substr(uri.rfind('/') + 1));
    const auto listener = tcp::Endpoint::parse(endpoint);
    if (!listener || !endpoint.starts_with("127."))
        return fail("libpmix listens at {}, and not on loopback, so other hosts could pose as ranks", printable(uri));

    std::unique_lock lock(gate.mutex);
    gate.libpmix = *reinterpret_cast<const sockaddr_in*>(listener->address());
    lock.unlock();
    if (const auto knocked = knock(*listener); !knocked) return failure_of(knocked);
    lock.lock();
    if (!gate.has_seen_libpmix)
        return fail("this libpmix takes connections past the check of their uid, so other users could pose as ranks");
    gate.is_closed = false;
    return endpoint;
}

Greeting latest_greeting() {
    const std::lock_guard lock(gate.mutex);
    return gate.latest;
}

size_t admitted_connections() {
    const std::lock_guard lock(gate.mutex);
    return gate.admitted;
}

}  // namespace pmix_custom::pmix

extern "C" __attribute__((visibility("default"))) int accept4(int fd, sockaddr* addr, socklen_t* addr_len, int flags) {
    pmix_custom::Fd connection(static_cast<int>(syscall(SYS_accept4, fd, addr, addr_len, flags)));
    if (!connection) return -1;
    try {
        if (pmix_custom::pmix::may_pass(fd, connection.get())) return connection.release();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): in doubt, refuse
    }
    connection.reset();
    errno = EAGAIN;  // after any other error, some libpmix stops listening
    return -1;
}

extern "C" __attribute__((visibility("default"))) int accept(int fd, sockaddr* addr, socklen_t* addr_len) {
    return accept4(fd, addr, addr_len, SOCK_CLOEXEC);
}

// Within the agent, only libpmix's handshake reads with MSG_WAITALL. libpmix 7 reads it without flags, as others read
// their sockets too. If a greeting is read in any other way, libpmix checks the credential itself, after the gate.
extern "C" __attribute__((visibility("default"))) ssize_t recv(int fd, void* buf, size_t n, int flags) {
    const ssize_t size = recvfrom(fd, buf, n, flags, nullptr, nullptr);
    if (size <= 0 || (flags != MSG_WAITALL && flags != 0)) return size;
    if (pmix_custom::pmix::may_read(fd, {static_cast<char*>(buf), static_cast<size_t>(size)}, flags == MSG_WAITALL))
        return size;
    errno = ECONNRESET;
    return -1;
}
