#include "coordinator/failure/lateness.h"

#include <algorithm>

#include "base/log.h"

namespace pmix_custom {
namespace {

const control::Wait* same_wait(const control::NodeStatus& status, const control::Wait& wait) {
    const auto found = std::find_if(status.waits.begin(), status.waits.end(), [&](const control::Wait& other) {
        return other.activity == wait.activity && other.ranks == wait.ranks;
    });
    return found == status.waits.end() ? nullptr : &*found;
}

}  // namespace

diagnosis::Absentees find_absentees(const Layout& layout, const StepState& state, const AgentLinks::Statuses& statuses,
                                    const control::Wait& wait) {
    diagnosis::Absentees absent;
    if (!wait.ranks.valid_for(layout.size())) return absent;
    std::vector<Rank> missing;
    for (const NodeId node : layout.nodes_of(wait.ranks)) {
        const StepState::NodeState& known = state.node(node);
        // A node whose agent has not joined is itself waiting, for the layout.
        if (known.has_agent() && !known.join) continue;

        // The node has finished, but its data never reached a peer. The link is to blame.
        if (const auto& link = known.undelivered; link && statuses.contains(link->peer)) {
            (link->stalls ? absent.stalled_link : absent.missing_link).emplace(node, link->peer);
            continue;
        }
        const auto status = statuses.find(node);
        if (status == statuses.end() && !known.end_reason) absent.silent_nodes.push_back(node);
        const control::Wait* there = status == statuses.end() ? nullptr : same_wait(status->second, wait);
        for (const LinkStatus& link : status == statuses.end() ? std::vector<LinkStatus>() : status->second.links) {
            const NodeId peer = node_of_peer(link.peer);
            if (link.state == LinkStatus::State::stalled && statuses.contains(peer)) absent.stalled_link = {node, peer};
            if (link.state == LinkStatus::State::connecting && there != nullptr && peer < layout.node_count())
                absent.missing_link = {node, peer};
        }
        for (const Rank rank : layout.ranks_on(node)) {
            if ((there != nullptr ? there->missing_here : wait.ranks).contains(rank)) missing.push_back(rank);
        }
    }
    absent.ranks = RankSet::of(std::move(missing));
    return absent;
}

Lateness::Lateness(Loop& loop, StepId step, const Layout& layout, const StepState& state, AgentLinks& agents,
                   CauseSelector& selector, const Settings& settings)
    : loop_(loop),
      step_(step),
      layout_(layout),
      state_(state),
      agents_(agents),
      selector_(selector),
      silence_limit_(settings.silence_limit),
      has_timeout_(settings.timeout != no_deadline),
      // The notice comes so late that a node which ranks wait for has been named as the step's failure first.
      contact_timer_(loop.timer([this] { check_contact(timing::first_notice); })) {}

void Lateness::on_overdue(const control::Overdue& overdue) {
    if (selector_.has_candidate() || timed_out_) return;
    if (overdue.expired) {
        timed_out_ = true;
        return agents_.inspect([this, overdue](const AgentLinks::Statuses& statuses) {
            const auto absent = find_absentees(layout_, state_, statuses, overdue.wait);
            selector_.propose(CauseSelector::Precedence::proof,
                              diagnosis::timed_out(layout_, overdue.wait, absent, *overdue.expired));
        });
    }
    // Every waiting node reports, and an inspection asks all of them.
    if (loop_.now() < next_inspection_) return;
    next_inspection_ = loop_.now() + timing::first_notice / 2;
    agents_.inspect([this, wait = overdue.wait](const AgentLinks::Statuses& statuses) { notice(wait, statuses); });
}

// Nodes enter a wait at different times, so its age is that on the first of them.
void Lateness::notice(control::Wait wait, const AgentLinks::Statuses& statuses) {
    for (const auto& [node, status] : statuses) {
        if (const control::Wait* there = same_wait(status, wait))
            wait.waited_ms = std::max(wait.waited_ms, there->waited_ms);
    }
    const bool told_before =
        last_noticed_ms_ > 0 && loop_.now() - std::chrono::milliseconds(wait.waited_ms) < last_noticed_at_;
    if (told_before && wait.waited_ms < last_noticed_ms_ / 4 * 7) return;
    last_noticed_ms_ = wait.waited_ms;
    last_noticed_at_ = loop_.now();
    const diagnosis::Absentees absent = find_absentees(layout_, state_, statuses, wait);

    // A node can be slow to start its tasks, but srun gives up on it by itself after so long.
    constexpr Duration sruns_launch_limit = 10min;
    std::vector<NodeId> unheard = absent.silent_nodes;
    std::erase_if(unheard, [this](NodeId node) { return state_.node(node).link.has_value(); });
    if (!unheard.empty() && std::chrono::milliseconds(wait.waited_ms) >= sruns_launch_limit + silence_limit_) {
        return selector_.propose(CauseSelector::Precedence::proof, diagnosis::never_heard(layout_, unheard));
    }
    selector_.tell(diagnosis::still_waiting(layout_, step_, wait, absent, has_timeout_));
}

void Lateness::on_break() {
    if (!contact_timer_->running()) contact_timer_->start(timing::first_notice);
}

void Lateness::check_contact(Duration beyond_limit) {
    std::vector<NodeId> silent;
    size_t down = 0;
    size_t running = 0;
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        if (!state_.node(node).has_agent() || state_.node(node).ranks_unfinished == 0) continue;
        ++running;
        const auto outage = agents_.outage_of(node);
        down += outage ? 1 : 0;
        if (outage && loop_.now() - outage->since >= silence_limit_ + beyond_limit) silent.push_back(node);
    }
    if (down == 0) {
        told_out_of_contact_ = false;
        return;
    }
    contact_timer_->start(timing::first_notice);
    if (silent.empty() || std::exchange(told_out_of_contact_, true)) return;
    selector_.tell(diagnosis::out_of_contact(layout_, silent, down == running));
}

}  // namespace pmix_custom
