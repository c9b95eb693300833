#include "coordinator/coordinator.h"

namespace pmix_custom {
namespace {

PeerTable::Options table_options(const Coordinator::Plan& plan) {
    PeerTable::Options options;
    options.self = {plan.step, coordinator_peer, plan.secret};
    options.peer_count = 2 * plan.layout.size();
    // Every node may dial at the same moment.
    options.max_strangers += plan.layout.node_count();
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    options.name_of = [&layout = plan.layout](PeerId link) {
        return layout.name_of(layout.node_of(number_of(link) % layout.size()));
    };
    return options;
}

}  // namespace

Coordinator::Coordinator(Loop& loop, Transport& transport, Srun& srun, Plan plan)
    : loop_(loop),
      plan_(std::move(plan)),
      table_(loop, transport, table_options(plan_)),
      links_(loop, loop, table_),
      state_(plan_.layout),
      agents_(plan_.layout, state_, links_),
      termination_(loop, plan_.layout, state_, agents_, srun),
      arbiter_(loop, plan_.layout, state_, links_, agents_, termination_, srun) {
    agents_.serve<control::GetLayout>(
        [this](NodeId, control::GetLayout, auto reply) { send_layout(std::move(reply)); });
    agents_.serve<control::Locate>(
        [this](NodeId, control::Locate request, auto found) { state_.locate(request.node, std::move(found)); });
    agents_.on<control::Relayed>([this](NodeId from, const control::Relayed& message) { relay(from, message); });
    links_.on_gone([this](PeerId, const Error&) { check_finished(); });
}

void Coordinator::send_layout(Callback<Bytes> reply) {
    awaiting_layout_.push_back(std::move(reply));
    if (plan_.app_of_each_rank) {
        if (state_.heard_count() < plan_.layout.node_count()) return;
        auto complete = Layout::make(plan_.layout.node_names(), plan_.layout.node_of_each_rank(),
                                     std::exchange(plan_.app_of_each_rank, {})());
        if (!complete) return termination_.fail({complete.error().message});
        plan_.layout = std::move(*complete);
    }
    if (encoded_layout_.empty()) encoded_layout_ = plan_.layout.encode();
    for (const Callback<Bytes>& waiting : std::exchange(awaiting_layout_, {})) waiting(encoded_layout_);
}

void Coordinator::relay(NodeId from, const control::Relayed& message) {
    if (agents_.tell(message.node, control::Relayed{from, message.packet})) return;
    if (message.packet.kind != RelayPacket::Kind::reset) {
        agents_.tell(from, control::Relayed{message.node, message.packet.bounce()});
    }
}

void Coordinator::finish(Action done) {
    finish_timer_ = loop_.timer([this, done = std::move(done)] {
        arbiter_.conclude();
        done();
    });
    finish_timer_->start(timing::last_reports);
    check_finished();
}

// Slurm can hear of a task's exit before we hear that it never finalized.
void Coordinator::check_finished() {
    if (!finish_timer_ || !finish_timer_->running()) return;
    const uint32_t expected = arbiter_.in_use() ? plan_.layout.node_count() : state_.heard_count();
    if (state_.gone_count() == expected) finish_timer_->start({});
}

}  // namespace pmix_custom
