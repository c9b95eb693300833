#include "pmi/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/process_state.h"
#include "node/client_gate.h"
#include "pmi/bounds.h"

namespace pmix_custom::pmi {
namespace {

// An interactive shell or a debugger gives each program a process group of its own. A wrapper script does not.
bool runs_client_as_a_job(pid_t task) {
    constexpr size_t most_processes = 4096;
    std::vector<pid_t> family{task};
    for (size_t at = 0; at < std::min(family.size(), most_processes); ++at) {
        const pid_t process = family[at];
        if (getpgid(process) != getpgid(task) && is_client(process)) return true;
        const auto children = process_state::Children(process).now().value_or(std::vector<pid_t>());
        family.insert(family.end(), children.begin(), children.end());
    }
    return false;
}

}  // namespace

Server::Server(EventLoop& loop, Node& node)
    : loop_(loop), node_(node), world_(std::make_shared<World>(node, Members::whole_step, to_string(node.step.id))) {
    node.watchdog.add_source([this](const auto& answer) { answer(local_waits()); });
}

Result<Server::Access> Server::open(Rank rank) {
    const Step& step = node_.step;
    if (step.settings.pmi == PmiAccess::none) return Access{};
    if (entrances_.contains(rank)) return fail(Errc::exists, "rank {} has a PMI socket already", rank);
    Access access;
    access.variables = {{"PMI_RANK", std::to_string(rank)},
                        {"PMI_SIZE", std::to_string(step.layout.size())},
                        {"PMI_JOBID", to_string(step.id)},
                        {"PMI_SPAWNED", step.parent ? "1" : "0"}};
    // MPICH 5 refuses to choose when it sees signs of both PMI and PMIx. A build that has only PMIx ignores this.
    access.defaults = {{"MPIR_CVAR_PMI_VERSION", "1"}};

    if (step.settings.pmi == PmiAccess::descriptor || step.needs.needs_pmi_fd) {
        auto socket = pair_with(rank);
        if (!socket) return failure_of(socket);
        access.socket = std::move(*socket);
        return access;
    }
    const auto port = listen_for(rank);
    if (!port) return failure_of(port);
    access.variables["PMI_PORT"] = fmt::format("127.0.0.1:{}", *port);
    // Without it, MPICH from 4.1 takes itself for rank 0 of 1. With it, libpmi2 fails under an inner `srun --mpi=pmi2`.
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
    serve(rank, Fd(ends[0]), world_);
    return Fd(ends[1]);
}

void Server::on_dial(Rank rank, Fd socket) {
    if (!admit_client(socket.get())) return;
    if (entrances_[rank].clients.size() == max_connections) {
        if (refusals_.admit()) log::error("rank {} has over {} PMI connections", rank, max_connections);
        return;
    }
    // Only rank 0 has the terminal of --pty. The other ranks' shells have read the end of their input, and gone.
    const Step& step = node_.step;
    const auto task = static_cast<pid_t>(node_.local_ranks.find(rank)->pid);
    const bool alone =
        step.layout.size() == 1 || (step.ending.shell_decides && rank == 0 && runs_client_as_a_job(task));
    if (!alone) return serve(rank, std::move(socket), world_);

    // MPICH names its shared memory after the job, so programs that run at once need names of their own.
    const std::string name = lone_programs_ == 0 ? world_->name : fmt::format("{}-{}", world_->name, lone_programs_);
    ++lone_programs_;
    serve(rank, std::move(socket), std::make_shared<World>(node_, Members::one_program, name));
}

void Server::serve(Rank rank, Fd socket, std::shared_ptr<World> world) {
    auto& clients = entrances_[rank].clients;
    const auto place = clients.emplace(clients.end());
    place->emplace(loop_, node_, std::move(world), rank, std::move(socket),
                   [this, &clients, place] { loop_.defer([&clients, place] { clients.erase(place); }); });
}

std::vector<LocalWait> Server::local_waits() const {
    std::vector<LocalWait> waits = world_->node_attributes.local_waits();
    if (auto wait = world_->keys.local_wait()) waits.push_back(std::move(*wait));
    if (auto wait = world_->ring.local_wait()) waits.push_back(std::move(*wait));
    return waits;
}

}  // namespace pmix_custom::pmi
