#include "coordinator/coordinator.h"

namespace pmix_custom {
namespace {

PeerTable::Options table_options(const Coordinator::Plan& plan) {
    PeerTable::Options options;
    options.self = {plan.step, coordinator_peer, plan.secret};
    options.peer_count = UINT32_MAX;
    options.dialling = PeerTable::Dialling::always;
    options.link_timeout = plan.settings.link_timeout();
    // Every node may dial at the same moment.
    options.max_strangers += plan.layout.node_count();
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    options.name_of = [&layout = plan.layout](PeerId link) {
        return number_of(link) < layout.size() ? layout.name_of(layout.node_of(number_of(link))) : "a node's reporter";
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
      agents_(plan_.layout, state_, table_, links_),
      arbiter_({loop, plan_.step, plan_.layout, plan_.settings, plan_.ending, state_, table_, links_, agents_, srun}) {
    agents_.serve<control::GetLayout>([this](NodeId, control::GetLayout, Callback<Bytes> reply) {
        awaiting_layout_.push_back(std::move(reply));
        send_layout_if_known();
    });
    agents_.serve<control::Locate>(
        [this](NodeId, control::Locate request, auto found) { state_.locate(request.node, std::move(found)); });
    agents_.serve<control::GetRendezvous>([this](NodeId, auto, const auto& reply) { find_rendezvous(reply); });
    agents_.on<control::Relayed>([this](NodeId from, const control::Relayed& message) { relay(from, message); });
    arbiter_.on_node_gone([this] {
        send_layout_if_known();
        check_finished();
    });
}

void Coordinator::send_layout_if_known() {
    if (awaiting_layout_.empty()) return;
    if (plan_.app_of_each_rank) {
        if (state_.heard_count() < plan_.layout.node_count()) return;
        auto complete = Layout::make(plan_.layout.node_names(), plan_.layout.node_of_each_rank(),
                                     std::exchange(plan_.app_of_each_rank, {})());
        if (!complete) return arbiter_.selector().propose(CauseSelector::Precedence::proof, {complete.error().message});
        plan_.layout = std::move(*complete);
    }
    if (encoded_layout_.empty()) encoded_layout_ = plan_.layout.encode();
    for (const Callback<Bytes>& waiting : std::exchange(awaiting_layout_, {})) waiting(encoded_layout_);
}

void Coordinator::find_rendezvous(const Callback<control::Rendezvous>& reply) {
    const NodeId first = plan_.layout.node_of(0);
    // Rank 0 may have ended since, which is no reason to keep the others from starting.
    state_.locate(first, [this, first, reply](const auto&) {
        const std::optional<control::Join>& join = state_.node(first).join;
        if (join && join->rendezvous) return reply(*join->rendezvous);
        reply(fail(Errc::not_found, "{} has set aside no port for PyTorch", plan_.layout.name_of(first)));
    });
}

// The sender is told of a node that we can't reach, as a network would tell it. What it has sent is still passed on, or
// the tunnel would have a hole if that node came back at once.
void Coordinator::relay(NodeId from, const control::Relayed& message) {
    const bool cut_off = message.node < plan_.layout.node_count() && agents_.outage_of(message.node);
    const bool passed_on = !(cut_off && message.packet.kind == RelayPacket::Kind::open) &&
                           agents_.tell(message.node, control::Relayed{from, message.packet});
    if ((cut_off || !passed_on) && message.packet.kind != RelayPacket::Kind::reset) {
        agents_.tell(from, control::Relayed{message.node, message.packet.bounce()});
    }
}

void Coordinator::finish(Action done) {
    finish_timer_ = loop_.timer([this, done = std::move(done)] {
        arbiter_.conclude([this, done] {
            // The goodbye lets an agent go that is still waiting for a peer to confirm its last frames.
            after_delays_ = [this, done] { table_.leave({}, done); };
            if (delays_ == 0) std::exchange(after_delays_, {})();
        });
    });
    finish_timer_->start(timing::last_reports);
    check_finished();
}

Action Coordinator::delay_finish() {
    ++delays_;
    return [this] {
        if (--delays_ == 0 && after_delays_) std::exchange(after_delays_, {})();
    };
}

// Slurm can hear of a task's exit before we hear that it never finalized.
void Coordinator::check_finished() {
    if (!finish_timer_ || !finish_timer_->running()) return;
    const uint32_t expected = arbiter_.in_use() ? plan_.layout.node_count() : state_.heard_count();
    if (state_.gone_count() == expected) finish_timer_->start({});
}

}  // namespace pmix_custom
