#include "coordinator/failure/survivors.h"

namespace pmix_custom {

Survivors::Survivors(Loop& loop, const Layout& layout, const StepState& state, AgentLinks& agents,
                     const CauseSelector& selector, Duration silence_limit,
                     std::function<void(NodeId, const Outage&)> give_up)
    : clock_(loop),
      layout_(layout),
      state_(state),
      agents_(agents),
      selector_(selector),
      silence_limit_(silence_limit),
      give_up_(std::move(give_up)),
      announce_timer_(loop.timer([this] { send_deaths(); })),
      barrier_timer_(loop.timer([this] { look_at_barriers(); })) {
    agents_.serve<control::MeetSurvivors>(std::bind_front(&Survivors::meet, this));
}

bool Survivors::has_rank_left(NodeId node) const {
    const StepState::NodeState& known = state_.node(node);
    return !known.end_reason && known.ranks_unfinished > 0;
}

// The first death goes out at once. Those that follow wait for a pause, because in a cancelled step nobody is then left
// to tell, and telling each node of each death would cost ranks times nodes.
void Survivors::announce(Rank dead, bool by_signal) {
    (by_signal ? killed_ : gone_otherwise_).push_back(dead);
    const Duration left = announced_at_ + timing::deaths_gathered - clock_.now();
    announce_timer_->start(is_gathering_ ? std::clamp<Duration>(left, {}, timing::better_cause) : Duration());
}

void Survivors::send_deaths() {
    is_gathering_ = !killed_.empty() || !gone_otherwise_.empty();
    if (!is_gathering_) return;
    const control::Died died{RankSet::of(std::exchange(killed_, {})), RankSet::of(std::exchange(gone_otherwise_, {}))};
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        if (has_rank_left(node)) agents_.tell(node, died);
    }
    announced_ = {announced_.by_signal.with(died.by_signal), announced_.otherwise.with(died.otherwise)};
    announced_at_ = clock_.now();
    announce_timer_->start(timing::better_cause);
}

void Survivors::on_join(NodeId node) {
    if (!announced_.by_signal.empty() || !announced_.otherwise.empty()) agents_.tell(node, announced_);
}

void Survivors::meet(NodeId node, const control::MeetSurvivors& request, const Callback<Empty>& reply) {
    constexpr size_t max_barriers = 1024;
    if (barriers_.size() >= max_barriers) return reply(fail(Errc::too_large, "too many barriers are open"));
    rounds_reached_[{request.kind, node}] = request.round;
    Barrier& barrier = barriers_[{request.kind, request.round}];
    barrier.waiting.push_back(reply);
    barrier.has_data |= request.has_data;
    if (!barrier_timer_->running()) barrier_timer_->start(timing::look_when_idle);
    check_barriers();
}

// A node that is in a later round had got this round's result before the tree broke. While the step may be ending for
// a cause, the ranks are better left waiting.
void Survivors::check_barriers() {
    if (selector_.has_candidate() && !selector_.is_left_to_slurm()) return;
    for (auto at = barriers_.begin(); at != barriers_.end();) {
        const auto has_come = [this, which = at->first](NodeId node) {
            const auto reached = rounds_reached_.find({which.first, node});
            return reached != rounds_reached_.end() && reached->second >= which.second;
        };
        NodeId& awaited = at->second.awaited;
        while (awaited < layout_.node_count() && (has_come(awaited) || !has_rank_left(awaited))) ++awaited;
        if (awaited < layout_.node_count()) {
            ++at;
            continue;
        }
        const Barrier barrier = std::move(at->second);
        at = barriers_.erase(at);
        for (const Callback<Empty>& reply : barrier.waiting)
            reply(barrier.has_data ? fail(Errc::left, "a node has gone") : Result<Empty>(Empty{}));
    }
}

void Survivors::look_at_barriers() {
    check_barriers();
    if (barriers_.empty()) return;
    barrier_timer_->start(timing::look_when_idle);
    const NodeId awaited = barriers_.begin()->second.awaited;
    const auto outage = awaited < layout_.node_count() ? agents_.outage_of(awaited) : std::nullopt;
    if (outage && clock_.now() - outage->since >= silence_limit_) give_up_(awaited, *outage);
}

}  // namespace pmix_custom
