#include "agent/services.h"

#include "agent/programs.h"
#include "peer/services.h"
#include "pmix/client_gate.h"

namespace pmix_custom {
namespace {

collective::Tuning tuning_for(const Settings& settings) {
    collective::Tuning tuning;
    tuning.width = settings.tree_width;
    tuning.max_bytes = settings.max_fence_bytes;
    return tuning;
}

// Omni-Path's PSM2 wants one key that all ranks share and no other step has. It gives away nothing of the secret.
std::string transport_key(const crypto::Secret& secret) {
    const crypto::Proof bits = crypto::prove(secret, "transport key");
    const char* raw = reinterpret_cast<const char*>(bits.data());
    return fmt::format("{:016x}-{:016x}", wire::load<uint64_t>(raw), wire::load<uint64_t>(raw + sizeof(uint64_t)));
}

}  // namespace

Services::Services(Parts parts)
    : parts_(std::move(parts)),
      roster_(parts_.step.local_ranks()),
      tasks_(parts_.loop, [this](Rank rank, std::optional<int> status) { task_ended(rank, status); }),
      collectives_(parts_.loop, parts_.clock, parts_.network->messenger(), parts_.step.layout, parts_.step.self,
                   tuning_for(parts_.step.settings)),
      reporter_(parts_.loop, parts_.step, roster_, parts_.network->messenger(), collectives_, parts_.uplink),
      watchdog_(parts_.loop, parts_.clock, parts_.step, roster_, collectives_, reporter_, parts_.uplink,
                [this] { return tasks_.all_stopped(); }),
      timeline_(parts_.traced),
      node_{parts_.step, parts_.loop, roster_,  parts_.network->messenger(), parts_.uplink, collectives_,
            reporter_,   watchdog_,   timeline_},
      pmi_(node_),
      tasks_left_(parts_.step.local_ranks().size()) {
    // A rank that has connected will soon fence, and it has more start-up to do while the link is made.
    roster_.listen([this](const Roster::RankState& state) {
        if (state.ended || state.stage != control::Stage::connected) return;
        collectives_.warm_up();
        timeline_.add(control::Span::Kind::rank_connect, ready_, state.rank);
    });
    Messenger& coordinator = parts_.uplink.messenger();
    coordinator.on<control::Terminate>([this](NodeId, control::Terminate) { terminate(); });
    coordinator.on<service::Signal>([this](NodeId, const service::Signal& order) {
        tasks_.signal(order.ranks, order.signal,
                      order.then_kill ? std::optional(control::Terminate::grace) : std::nullopt);
    });
    coordinator.serve<control::Inspect>([this](NodeId, control::Inspect, auto reply) { inspect(std::move(reply)); });
}

Result<> Services::start(pmix::Server::Options options) {
    const Step& step = parts_.step;
    for (const Rank rank : step.programs.empty() ? std::span<const Rank>() : step.local_ranks()) {
        if (auto found = find_executable(step.programs.at(step.layout.app_of(rank))); !found) return failure_of(found);
    }
    auto server = pmix::Server::start(node_, std::move(options));
    if (!server) return fail("{}. Ask the administrator to check the slurmd log", server.error().message);
    pmix_ = std::move(*server);

    timeline_.add(control::Span::Kind::agent_start, parts_.began);
    ready_ = parts_.loop.now();

    const Settings& settings = step.settings;
    parts_.uplink.tell(control::Join{parts_.network->addresses(), settings.transport, settings.tree_width,
                                     pmix::Server::series(), settings.fault_tolerant});
    return {};
}

Result<launch::TaskReply> Services::reply_for(Rank rank) const {
    auto environment = pmix_->environment(rank);
    if (!environment) return failure_of(environment);
    launch::TaskReply reply{std::move(*environment), pmi::Server::defaults(), {}};
    reply.set.merge(pmi_.environment(rank));
    reply.set_if_unset.merge(pmix_->defaults());
    reply.set["OMPI_UNIVERSE_SIZE"] = std::to_string(parts_.step.universe_size);
    reply.set["OMPI_MCA_orte_precondition_transports"] = transport_key(parts_.secret);
    for (const auto& [name, value] : parts_.step.settings.task_environment) reply.set[name] = value;
    // Whatever the parent passes on, the rank's identity is ours to give.
    if (!parts_.step.programs.empty()) {
        reply.set.merge(environment_for(parts_.step.programs.at(parts_.step.layout.app_of(rank))));
    }
    return reply;
}

void Services::admit(const Hook& hook) {
    const Rank rank = hook.call.rank;
    if (roster_.find(rank) == nullptr) return hook.refuse("srun and slurmstepd disagree on the ranks of this node");
    const auto reply = reply_for(rank);
    if (!reply) return hook.refuse(reply.error().message);
    const auto pmi_socket = pmi_.open(rank);
    if (!pmi_socket) return hook.refuse(pmi_socket.error().message);

    // If the hook is still there to be answered, its pid was still its own a moment before.
    roster_.started(rank, static_cast<uint32_t>(hook.task.pid));
    tasks_.watch(rank, hook.task.pid);
    if (hook.answer(*reply, *pmi_socket)) return;
    tasks_.forget(rank);
    task_ended(rank, std::nullopt);
}

void Services::task_ended(Rank rank, std::optional<int> wait_status) {
    roster_.ended(rank, wait_status, pmix::last_refused_uid());
    if (--tasks_left_ == 0) parts_.all_tasks_ended();
}

void Services::terminate() {
    reporter_.step_is_ending();
    tasks_.terminate(control::Terminate::drain, control::Terminate::grace);
}

void Services::when_in_use(Action action) {
    if (roster_.in_use()) return action();
    roster_.listen([this, action = std::move(action)](const Roster::RankState&) mutable {
        if (roster_.in_use() && action) std::exchange(action, {})();
    });
}

void Services::inspect(Callback<control::NodeStatus> reply) {
    watchdog_.list([this, reply = std::move(reply)](std::vector<control::Wait> waits) {
        reply(control::NodeStatus{roster_.all(), std::move(waits), parts_.network->status(),
                                  parts_.step.settings.transport});
    });
}

void Services::leave(Action done) {
    reporter_.flush();
    if (parts_.traced) parts_.uplink.tell(timeline_.trace());
    parts_.network->leave([this, done = std::move(done)] {
        if (!pmix_ || !roster_.in_use()) return done();
        pmix_->clean_up(done);
    });
}

}  // namespace pmix_custom
