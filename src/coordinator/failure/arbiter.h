// Takes the agents' reports, and decides which of them are grounds for ending the step.
// doc/dev/architecture.md has the rules.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "coordinator/failure/deaths.h"
#include "coordinator/failure/lateness.h"
#include "coordinator/failure/survivors.h"

namespace pmix_custom {

class FailureArbiter {
public:
    struct Parts {
        Loop& loop;
        StepId step;
        const Layout& layout;
        const Settings& settings;
        EndingRules rules;
        StepState& state;
        PeerTable& table;
        Messenger& links;
        AgentLinks& agents;
        Srun& srun;
    };

    explicit FailureArbiter(const Parts& parts);

    // Whether any rank has spoken PMIx or PMI.
    bool in_use() const { return in_use_; }
    bool fault_tolerant() const { return fault_tolerant_; }
    CauseSelector& selector() { return selector_; }
    StepTermination& termination() { return termination_; }
    ExitCode exit_code() const { return termination_.exit_code(); }

    // Told when a rank's client or task has gone.
    void on_rank_gone(std::function<void(const RankState&)> listener) {
        rank_listeners_.push_back(std::move(listener));
    }
    void on_node_gone(Action listener) { node_gone_ = std::move(listener); }
    void on_all_joined(Action action) { all_joined_ = std::move(action); }

    // No more reports will come. `done` runs once all that is to be said has been.
    void conclude(const Action& done);

private:
    void on_join(NodeId node, control::Join join);
    void on_in_use(NodeId node, control::InUse use);
    void on_progress(NodeId node, const control::Progress& progress);
    void on_stranded(NodeId node, const control::Stranded& stranded, const Callback<Empty>& weighed, TimePoint heard);
    void on_unanswered(NodeId node, control::Unanswered report);
    void on_link_lost(NodeId node, const control::LinkLost& lost, const Callback<Empty>& given_up);
    void on_overdue(NodeId node, const control::Overdue& overdue, const Callback<Empty>& told);
    void on_failed(PeerId sender, const control::Failed& failure, const Callback<Empty>& heard);
    void on_agent_ended(const control::AgentEnded& ended, const Callback<control::Terminate>& reply);
    void give_verdict(NodeId node, const Callback<control::Terminate>& reply);
    void on_findings(NodeId node, const control::Findings& findings);
    void agent_gone(NodeId node, const Error& end_reason);
    void weigh_early_reports(NodeId node);
    void on_agent_lost(NodeId node);
    void on_cut_off(NodeId node, const std::string& reason);
    void on_node_lost(NodeId node, const Cause& cause);
    void propose_once_in_use(Action proposal);
    bool is_first_time(const control::Notice& notice);
    void log_report(NodeId node, std::string_view what) const;

    Loop& loop_;
    const Layout& layout_;
    EndingRules rules_;
    StepState& state_;
    Messenger& links_;
    AgentLinks& agents_;
    StepTermination termination_;
    CauseSelector selector_;
    Evidence evidence_;
    Deaths deaths_;
    Lateness lateness_;
    Survivors survivors_;
    // Reports of a wait for a rank, which have overtaken those of the rank's own node.
    // Each is weighed again when that node reports, or its own time is up.
    struct EarlyReport {
        Action weigh;
        std::unique_ptr<Timer> timer = {};
    };
    std::multimap<NodeId, EarlyReport> early_reports_;  // by the awaited rank's node

    std::vector<std::function<void(const RankState&)>> rank_listeners_;
    Action node_gone_;
    Action all_joined_;
    std::optional<NodeId> first_joined_;
    Action held_;  // until the step turns out to use us
    std::map<control::Notice::Kind, std::set<std::string>> told_;
    std::set<NodeId> given_up_;
    std::set<NodeId> agents_without_memory_;
    std::map<std::string, NodeId> nodes_by_name_;  // made when it is first needed
    bool in_use_ = false;
    bool under_shell_ = false;  // never cleared: that task is a shell, and stays one between its programs
    bool fault_tolerant_ = false;
};

}  // namespace pmix_custom
