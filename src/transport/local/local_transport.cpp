#include "transport/local/local_transport.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <set>

#include "base/text.h"
#include "io/socket.h"
#include "transport/link.h"

namespace pmix_custom {
namespace {

// Makes a socket, and binds or connects it.
Result<Fd> socket_at(const Address& name, int (*attach)(int, const sockaddr*, socklen_t)) {
    sockaddr_un address{AF_UNIX, {}};
    const size_t size =
        offsetof(sockaddr_un, sun_path) + 1 + name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
    Fd local(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (local && attach(local.get(), reinterpret_cast<sockaddr*>(&address), static_cast<socklen_t>(size)) == 0)
        return local;
    if (errno == ECONNREFUSED) return fail(Errc::not_found, "it is not running on this host");
    if (errno == EADDRINUSE) return fail(Errc::exists, "{} is taken", name);
    return fail_errno(name);
}

// The process at the other end, which counts as nobody's if the kernel does not say.
ucred peer_of(const Fd& connection) {
    ucred peer{0, static_cast<uid_t>(-1), 0};
    socklen_t size = sizeof peer;
    getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

}  // namespace

Result<Fd> claim_local_name(const std::string& name) {
    return socket_at(name, bind);
}

Result<> LocalTransport::listen(const Address& name) {
    auto bound = socket_at(name, bind);
    if (!bound) return failure_of(bound);
    if (::listen(bound->get(), SOMAXCONN) != 0) return fail_errno(name);
    listening_ = std::move(*bound);
    addresses_ = {name};
    listener_.emplace(loop_, listening_, [this](Fd accepted) {
        const uid_t uid = peer_of(accepted).uid;
        if (!accept_handler_ || (uid != geteuid() && uid != 0U)) return;
        accept_handler_(std::make_unique<StreamLink>(loop_, socket_stream(loop_, std::move(accepted))));
    });
    return {};
}

Result<Fd> LocalTransport::connect_to(const Address& name) const {
    auto connection = socket_at(name, connect);
    if (connection && !dial_any_user_ && peer_of(*connection).uid != geteuid()) {
        return fail(Errc::refused, "it belongs to another user");
    }
    return connection;
}

Result<pid_t> LocalTransport::listener_of(const Address& name) const {
    return connect_to(name).map([](const Fd& connection) { return peer_of(connection).pid; });
}

Result<std::unique_ptr<Link>> LocalTransport::dial(const Address& address) {
    auto connection = connect_to(address);
    if (!connection) return failure_of(connection);
    return std::make_unique<StreamLink>(loop_, socket_stream(loop_, std::move(*connection)));
}

std::vector<Address> LocalTransport::names_starting(std::string_view prefix) {
    const std::string table = read_file("/proc/net/unix", size_t{256} << 20U).value_or("");
    std::set<Address> names;
    for (const std::string_view line : split(table, "\n")) {
        const size_t at = line.find(" @");
        if (at != std::string_view::npos && line.substr(at + 2).starts_with(prefix)) names.emplace(line.substr(at + 2));
    }
    return {names.begin(), names.end()};
}

}  // namespace pmix_custom
