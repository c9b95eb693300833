#include "pmi/service.h"

#include <algorithm>

namespace pmix_custom::pmi {

Service::Service(Node& node)
    : node_(node), world_(std::make_shared<World>(node, Members::whole_step, to_string(node.step.id))) {
    node.watchdog.add_source([this](const auto& answer) { answer(local_waits()); });
}

void Service::serve(const Caller& caller, std::unique_ptr<Channel> channel, Role role) {
    ClientsOfRank& clients = clients_[caller.rank];
    const auto earlier =
        std::ranges::find_if(clients, [&](const auto& one) { return one->was_dialled_by(caller.pid); });
    Membership membership = earlier != clients.end() ? (*earlier)->membership()
                                                     : Membership{role, role == Role::rank ? world_ : lone_world()};
    const auto place = clients.emplace(clients.end());
    place->emplace(node_, std::move(membership), callers_, caller, clients, std::move(channel),
                   [this, &clients, place] { node_.loop.defer([&clients, place] { clients.erase(place); }); });
}

// MPICH names its shared memory after the job, so programs that run at once need names of their own.
std::shared_ptr<World> Service::lone_world() {
    const bool is_the_step = node_.step.layout.size() == 1 && lone_programs_ == 0;
    const std::string name = is_the_step ? world_->name : fmt::format("{}-{}", world_->name, lone_programs_);
    ++lone_programs_;
    return std::make_shared<World>(node_, Members::one_program, name);
}

std::vector<LocalWait> Service::local_waits() const {
    std::vector<LocalWait> waits = world_->node_attributes.local_waits();
    if (auto wait = world_->keys.local_wait()) waits.push_back(std::move(*wait));
    if (auto wait = world_->ring.local_wait()) waits.push_back(std::move(*wait));
    return waits;
}

}  // namespace pmix_custom::pmi
