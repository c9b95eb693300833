#include "coordinator/judge.h"

#include "coordinator/absentees.h"
#include "coordinator/diagnosis.h"

namespace pmix_custom {

Judge::Judge(const Layout& layout, Roll& roll, Messenger& links, Agents& agents, Verdict& verdict, Srun& srun)
    : layout_(layout), roll_(roll), agents_(agents), verdict_(verdict), srun_(srun) {
    agents.on<control::Join>([this](NodeId node, control::Join join) { on_join(node, std::move(join)); });
    agents.on<control::InUse>([this](NodeId, control::InUse) {
        in_use_ = true;
        if (held_) verdict_.fail(*held_);
    });
    agents.on<control::Ended>([this](NodeId node, const control::Ended& ended) { on_ended(node, ended); });
    agents.on<control::Stranded>([this](NodeId, const control::Stranded& stranded) { on_stranded(stranded); });
    agents.on<control::LinkLost>([this](NodeId node, const control::LinkLost& lost) {
        if (lost.peer >= layout_.node_count()) return;
        verdict_.suspect(diagnosis::link_lost(layout_, node, lost.peer, lost.reason));
    });
    agents.serve<control::Overdue>(
        [this](NodeId, const control::Overdue& overdue, auto told) { on_overdue(overdue, std::move(told)); });
    links.serve<control::Failed>([this](NodeId, const control::Failed& failure, const Callback<Empty>& heard) {
        verdict_.fail(failure);
        heard(Empty{});
    });
    links.on_gone([this](NodeId link, const Error& reason) { on_gone(link, reason); });
    verdict.on_reached([this] {
        for (const Callback<Empty>& told : std::exchange(overdue_, {})) told(Empty{});
    });
}

void Judge::on_join(NodeId node, control::Join join) {
    if (first_joined_) {
        const auto failure =
            diagnosis::disagreement(layout_, *first_joined_, *roll_.member(*first_joined_).join, node, join);
        if (failure) fail_once_in_use(*failure);
    }
    first_joined_ = first_joined_.value_or(node);
    fault_tolerant_ |= join.fault_tolerant;
    roll_.joined(node, std::move(join));
    if (roll_.joined_count() == layout_.node_count() && all_joined_) all_joined_();
    if (verdict_.reached()) agents_.tell(node, control::Terminate{});
}

void Judge::on_ended(NodeId node, const control::Ended& ended) {
    control::Ended deaths;
    for (const control::RankState& state : ended.ranks) {
        if (!roll_.rank_ended(node, state)) continue;
        if (state.died() && fault_tolerant_) {
            deaths.ranks.push_back(state);
        } else if (state.died()) {
            verdict_.fail(diagnosis::died(layout_, state));
        }
        if (const auto stranded = unexplained_.extract(state.rank)) on_stranded(stranded.mapped());
        for (const auto& listener : listeners_) listener(state);
    }
    if (!deaths.ranks.empty()) agents_.tell_all(deaths);
}

void Judge::on_stranded(const control::Stranded& stranded) {
    if (stranded.rank >= layout_.size()) return;
    control::RankState state = roll_.rank(stranded.rank);
    state.rank = stranded.rank;
    if (!state.ended) unexplained_.insert_or_assign(stranded.rank, stranded);
    if (stranded.harmless_if_finalized && (!state.ended || state.stage != control::Stage::launched)) return;

    const control::Failed failure = diagnosis::stranded(layout_, state, stranded.activity);
    if (state.ended) {
        verdict_.fail(failure);
    } else {
        // Its own node's report is probably on the way, and says more.
        verdict_.suspect(failure);
    }
}

void Judge::on_overdue(const control::Overdue& overdue, Callback<Empty> told) {
    if (verdict_.reached()) return told(Empty{});
    std::function<void(const control::Failed&)> say;
    if (overdue.expired.empty()) {
        told(Empty{});
        if (std::exchange(noticed_lateness_, true)) return;
        say = [this](const control::Failed& notice) {
            if (!verdict_.reached()) srun_.print(notice.message);
        };
    } else {
        overdue_.push_back(std::move(told));
        say = verdict_.reserve();
        if (!say) return;
    }
    agents_.inspect([this, overdue, say](const Agents::Statuses& statuses) {
        say({diagnosis::lateness(layout_, overdue, find_absentees(layout_, roll_, statuses, overdue.wait))});
    });
}

void Judge::on_gone(NodeId link, const Error& reason) {
    const auto node = roll_.heard_from(link);
    if (!node) return;
    const bool finished = reason.code == Errc::left || roll_.member(*node).ranks_ended == layout_.ranks_on(*node).size();
    roll_.gone(*node, {finished ? Errc::left : Errc::lost, reason.message});
    if (!finished) fail_once_in_use(diagnosis::agent_lost(layout_, roll_.ranks_of(*node), reason.message));
}

// A step that never uses us must run as it would without us.
void Judge::fail_once_in_use(control::Failed failure) {
    if (in_use_) {
        verdict_.fail(failure);
    } else if (!held_) {
        held_ = std::move(failure);
    }
}

}  // namespace pmix_custom
