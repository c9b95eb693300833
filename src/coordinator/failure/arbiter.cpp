#include "coordinator/failure/arbiter.h"

#include <csignal>

#include "coordinator/failure/absentees.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {

FailureArbiter::FailureArbiter(Loop& loop, const Layout& layout, StepState& state, Messenger& links, AgentLinks& agents,
                               StepTermination& termination, Srun& srun)
    : layout_(layout),
      state_(state),
      agents_(agents),
      termination_(termination),
      srun_(srun),
      casualty_timer_(loop.timer([this] { count_casualties_(); })) {
    agents.on<control::Join>([this](NodeId node, control::Join join) { on_join(node, std::move(join)); });
    agents.on<control::InUse>([this](NodeId, control::InUse) {
        in_use_ = true;
        if (held_) termination_.fail(*held_);
    });
    agents.on<control::Ended>([this](NodeId node, const control::Ended& ended) { on_ended(node, ended); });
    agents.serve<control::Stranded>(
        [this](NodeId, const control::Stranded& stranded, auto judged) { on_stranded(stranded, std::move(judged)); });
    agents.on<control::LinkLost>([this](NodeId node, const control::LinkLost& lost) {
        if (lost.peer >= layout_.node_count()) return;
        termination_.suspect(diagnosis::link_lost(layout_, node, lost.peer, lost.reason));
    });
    agents.serve<control::Overdue>(
        [this](NodeId, const control::Overdue& overdue, auto told) { on_overdue(overdue, std::move(told)); });
    links.serve<control::Failed>(
        [this](PeerId, const control::Failed& failure, const Callback<Empty>& heard) { on_failed(failure, heard); });
    links.on_gone([this](PeerId link, const Error& reason) { on_gone(link, reason); });
    termination.on_reached([this] {
        for (const Callback<Empty>& told : std::exchange(awaiting_verdict_, {})) told(Empty{});
    });
}

// Open MPI 5 aborts when a peer's socket closes, which can be before we hear that the peer has died. So an abort waits
// a moment for such a death, and its rank waits too, lest its own exit cause more.
void FailureArbiter::on_failed(const control::Failed& failure, const Callback<Empty>& heard) {
    if (!failure.aborter || termination_.reached()) {
        termination_.fail(failure);
        return heard(Empty{});
    }
    aborters_.insert(*failure.aborter);
    awaiting_verdict_.push_back(heard);
    termination_.suspect(failure);
}

void FailureArbiter::on_join(NodeId node, control::Join join) {
    if (first_joined_) {
        const auto failure =
            diagnosis::disagreement(layout_, *first_joined_, *state_.node(*first_joined_).join, node, join);
        if (failure) fail_once_in_use(*failure);
    }
    first_joined_ = first_joined_.value_or(node);
    fault_tolerant_ |= join.fault_tolerant;
    state_.joined(node, std::move(join));
    if (state_.joined_count() == layout_.node_count() && all_joined_) all_joined_();
    if (termination_.reached()) agents_.tell(node, control::Terminate{});
}

void FailureArbiter::on_ended(NodeId node, const control::Ended& ended) {
    control::Ended deaths;
    for (const RankState& state : ended.ranks) {
        if (!state_.rank_ended(node, state)) continue;
        if (state.died() && fault_tolerant_) {
            deaths.ranks.push_back(state);
        } else if (state.died() && !aborters_.contains(state.rank)) {
            on_death(state);
        }
        if (const auto reports = unexplained_.extract(state.rank)) {
            for (const Action& judge_again : reports.mapped()) judge_again();
        }
        for (const auto& listener : listeners_) listener(state);
    }
    if (!deaths.ranks.empty()) agents_.tell_all(deaths);
}

// Slurm cancels a step with these signals. Naming whichever rank went first would blame it, so see who else goes.
void FailureArbiter::on_death(const RankState& state) {
    const int signal = diagnosis::signal_of(state).value_or(0);
    if (signal != SIGTERM && signal != SIGKILL && signal != SIGINT)
        return termination_.fail(diagnosis::died(layout_, state));
    const auto say = termination_.reserve();
    if (!say) return;
    count_casualties_ = [this, say, state, signal] {
        std::vector<Rank> killed;
        for (Rank rank = 0; rank < layout_.size(); ++rank) {
            if (diagnosis::signal_of(state_.rank(rank)) == signal) killed.push_back(rank);
        }
        say(killed.size() == 1 ? diagnosis::died(layout_, state)
                               : diagnosis::killed(layout_, RankSet::of(killed), signal));
    };
    casualty_timer_->start(timing::better_cause);
}

void FailureArbiter::conclude() {
    if (count_casualties_) count_casualties_();
    termination_.settle();
    // Only now, and only of a task that failed anyway: a stranger's knock must not end a step.
    for (Rank rank = 0; rank < layout_.size(); ++rank) {
        const RankState& state = state_.rank(rank);
        if (state.refused_uid && state.wait_status.value_or(0) != 0)
            return termination_.fail(diagnosis::refused(layout_, state));
    }
}

void FailureArbiter::on_stranded(const control::Stranded& stranded, Callback<Empty> judged) {
    if (stranded.rank >= layout_.size()) return judged(fail(Errc::malformed, "no such rank"));
    if (aborters_.contains(stranded.rank)) return awaiting_verdict_.push_back(std::move(judged));
    RankState state = state_.rank(stranded.rank);
    state.rank = stranded.rank;
    const control::Failed failure = diagnosis::stranded(layout_, state, stranded.activity);
    if (state.ended) {
        if (!stranded.harmless_if_finalized || state.stage == Stage::launched) termination_.fail(failure);
        return judged(Empty{});
    }
    // Its own node's report is probably on the way, and says more.
    if (!stranded.harmless_if_finalized) termination_.suspect(failure);
    unexplained_[stranded.rank].emplace_back(
        [this, stranded, judged = std::move(judged)] { on_stranded(stranded, judged); });
}

void FailureArbiter::on_overdue(const control::Overdue& overdue, Callback<Empty> told) {
    if (termination_.reached()) return told(Empty{});
    std::function<void(const control::Failed&)> say;
    if (!overdue.expired) {
        told(Empty{});
        if (std::exchange(noticed_lateness_, true)) return;
        say = [this](const control::Failed& notice) {
            if (!termination_.reached()) srun_.print(notice.message);
        };
    } else {
        awaiting_verdict_.push_back(std::move(told));
        say = termination_.reserve();
        if (!say) return;
    }
    agents_.inspect([this, overdue, say](const AgentLinks::Statuses& statuses) {
        say({diagnosis::lateness(layout_, overdue, find_absentees(layout_, state_, statuses, overdue.wait))});
    });
}

void FailureArbiter::on_gone(PeerId link, const Error& reason) {
    const auto node = state_.heard_from(link);
    if (!node) return;
    const bool finished = reason.code == Errc::left || state_.node(*node).ranks_ended == layout_.ranks_on(*node).size();
    state_.gone(*node, {finished ? Errc::left : Errc::lost, reason.message});
    if (!finished) fail_once_in_use(diagnosis::agent_lost(layout_, state_.ranks_of(*node), reason.message));
}

// A step that never uses us must run as it would without us.
void FailureArbiter::fail_once_in_use(control::Failed failure) {
    if (in_use_) {
        termination_.fail(failure);
    } else if (!held_) {
        held_ = std::move(failure);
    }
}

}  // namespace pmix_custom
