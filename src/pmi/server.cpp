#include "pmi/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "linux/client_gate.h"
#include "pmi/channel.h"
#include "pmi/socket_channel.h"
#include "quirks/mpich.h"

namespace pmix_custom::pmi {

Server::Server(EventLoop& loop, Node& node) : loop_(loop), node_(node), service_(node) {}

Result<Server::Access> Server::open(Rank rank) {
    const Step& step = node_.step;
    if (step.settings.pmi == PmiAccess::none) return Access{{}, mpich::defaults_without_pmi(), {}};
    if (!defaults_) defaults_ = mpich::defaults_with_pmi(step.layout, service_.has_process_mapping());
    if (entrances_.contains(rank)) return fail(Errc::exists, "rank {} has a PMI socket already", rank);
    Access access;
    access.variables = {{"PMI_RANK", std::to_string(rank)},
                        {"PMI_SIZE", std::to_string(step.layout.size())},
                        {"PMI_JOBID", to_string(step.id)},
                        {"PMI_SPAWNED", step.parent ? "1" : "0"}};
    access.defaults = *defaults_;

    auto socket = pair_with(rank);
    if (!socket) return failure_of(socket);
    access.socket = std::move(*socket);
    if (step.settings.pmi == PmiAccess::descriptor) return access;

    const auto port = listen_for(rank);
    if (!port) return failure_of(port);
    access.variables["PMI_PORT"] = fmt::format("127.0.0.1:{}", *port);
    // MPICH from 4.1 is rank 0 of 1 without PMI_ID. With PMI_ID, libpmi2 fails under an inner `srun --mpi=pmi2`.
    if (step.layout.size() > 1) access.variables["PMI_ID"] = std::to_string(rank);
    return access;
}

Result<uint16_t> Server::listen_for(Rank rank) {
    Entrance& entrance = entrances_[rank];
    entrance.socket = Fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int fd = entrance.socket.get();
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* any = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    const int on = 1;
    if (!entrance.socket || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(fd, any, length) != 0 || listen(fd, SOMAXCONN) != 0 || getsockname(fd, any, &length) != 0) {
        return fail_errno("opening a PMI port");
    }
    entrance.listener.emplace(loop_, entrance.socket, std::bind_front(&Server::on_dial, this, rank));
    return ntohs(address.sin_port);
}

Result<Fd> Server::pair_with(Rank rank) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("making a PMI socket");
    entrances_.try_emplace(rank);
    service_.serve({rank}, std::make_unique<SocketChannel>(loop_, Fd(ends[0])), Role::rank);
    return Fd(ends[1]);
}

void Server::on_dial(Rank dialled, Fd socket) {
    const auto far_end = admit_client(socket.get());
    if (!far_end) return explain_refusal(dialled);
    const LocalRanks& ranks = node_.local_ranks;
    const Caller caller =
        service_.callers().find(*far_end, *ranks.find(dialled), ranks.all()).value_or(Caller{dialled});
    if (service_.connections_of(caller.rank) == max_connections) {
        if (refusals_.admit()) log::error("rank {} has over {} PMI connections", caller.rank, max_connections);
        return;
    }
    service_.serve(caller, std::make_unique<SocketChannel>(loop_, std::move(socket)), role_of(caller));
}

void Server::explain_refusal(Rank dialled) {
    const auto uid = last_refused_uid();
    if (!uid || !refused_users_.admit() || !has_process_of_user(*node_.local_ranks.find(dialled), *uid)) return;
    node_.uplink.tell(control::Notice{
        fmt::format(
            "a program of the step runs as uid {}, as a setuid one does, and the PMI port admits only the job's "
            "user. Set SLURM_PMIX_PMI=fd.",
            *uid),
        control::Notice::Kind::other_user});
}

Role Server::role_of(const Caller& caller) const {
    const Step& step = node_.step;
    // A program that a rank starts in the background is an orphan, and descends from no task.
    const auto program = static_cast<pid_t>(node_.local_ranks.program_of(caller.rank));
    if (program != 0 && (caller.pid == 0 || descends_from(caller.pid, program))) return Role::child;
    if (step.layout.size() == 1) return Role::alone;
    if (caller.pid == 0) return Role::rank;

    // An interactive shell or a debugger gives each program a process group of its own, and a wrapper script does not.
    // Only rank 0 has the terminal of --pty: the other ranks' shells have read the end of their input, and gone.
    const auto task = static_cast<pid_t>(node_.local_ranks.find(caller.rank)->pid);
    const bool is_at_a_prompt = step.ending.shell_decides && caller.rank == 0 && getpgid(caller.pid) != getpgid(task);
    return is_at_a_prompt || is_stripped_of_its_rank(caller.pid) ? Role::alone : Role::rank;
}

}  // namespace pmix_custom::pmi
