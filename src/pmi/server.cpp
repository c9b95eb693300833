#include "pmi/server.h"

#include <sys/socket.h>

#include <array>

#include "pmi/client.h"

namespace pmix_custom::pmi {

Server::Server(EventLoop& loop, Node& node) : loop_(loop), node_(node), shared_(std::make_unique<Shared>(node)) {
    node.watchdog.add_source([this](const auto& answer) { answer(local_waits()); });
}

Server::~Server() = default;

Result<Fd> Server::open(Rank rank) {
    if (node_.local_ranks.find(rank) == nullptr) return fail(Errc::not_found, "rank {} is not on this node", rank);
    if (clients_.contains(rank)) return fail(Errc::exists, "rank {} has a PMI socket already", rank);
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return fail_errno("making a PMI socket");
    Fd ours(ends[0]);
    Fd theirs(ends[1]);
    clients_[rank] = std::make_unique<Client>(loop_, node_, *shared_, rank, std::move(ours));
    return theirs;
}

Environment Server::environment(Rank rank) const {
    const Step& step = node_.step;
    return {{"PMI_RANK", std::to_string(rank)},
            {"PMI_SIZE", std::to_string(step.layout.size())},
            {"PMI_JOBID", to_string(step.id)},
            {"PMI_SPAWNED", step.parent ? "1" : "0"}};
}

// MPICH 5 refuses to choose when it sees signs of both PMI and PMIx. A build that has only PMIx ignores this.
Environment Server::defaults() {
    return {{"MPIR_CVAR_PMI_VERSION", "1"}};
}

std::vector<LocalWait> Server::local_waits() const {
    std::vector<LocalWait> waits = shared_->node_attributes.local_waits();
    if (auto wait = shared_->keys.local_wait()) waits.push_back(std::move(*wait));
    if (auto wait = shared_->ring.local_wait()) waits.push_back(std::move(*wait));
    return waits;
}

}  // namespace pmix_custom::pmi
