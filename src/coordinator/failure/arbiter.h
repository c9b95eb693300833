// Weighs what the agents report, and decides whether it ends the step.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "coordinator/failure/termination.h"

namespace pmix_custom {

class FailureArbiter {
public:
    FailureArbiter(Loop& loop, const Layout& layout, StepState& state, Messenger& links, AgentLinks& agents,
                   StepTermination& termination, Srun& srun);

    // Whether any rank has spoken PMIx or PMI.
    bool in_use() const { return in_use_; }
    bool fault_tolerant() const { return fault_tolerant_; }

    // Told of each rank's end, once.
    void on_rank_ended(std::function<void(const RankState&)> listener) { listeners_.push_back(std::move(listener)); }

    void on_all_joined(Action action) { all_joined_ = std::move(action); }

    // No more reports will come.
    void conclude();

private:
    void on_failed(const control::Failed& failure, const Callback<Empty>& heard);
    void on_join(NodeId node, control::Join join);
    void on_ended(NodeId node, const control::Ended& ended);
    void on_death(const RankState& state);
    void on_stranded(const control::Stranded& stranded, Callback<Empty> judged);
    void on_overdue(const control::Overdue& overdue, Callback<Empty> told);
    void on_gone(PeerId link, const Error& reason);
    void fail_once_in_use(control::Failed failure);

    const Layout& layout_;
    StepState& state_;
    AgentLinks& agents_;
    StepTermination& termination_;
    Srun& srun_;
    std::vector<std::function<void(const RankState&)>> listeners_;
    Action all_joined_;
    std::optional<NodeId> first_joined_;
    std::optional<control::Failed> held_;              // until the step turns out to use us
    std::map<Rank, std::vector<Action>> unexplained_;  // until we hear how that rank ended
    std::vector<Callback<Empty>> awaiting_verdict_;
    std::set<Rank> aborters_;
    Action count_casualties_;
    std::unique_ptr<Timer> casualty_timer_;
    bool in_use_ = false;
    bool fault_tolerant_ = false;
    bool noticed_lateness_ = false;
};

}  // namespace pmix_custom
