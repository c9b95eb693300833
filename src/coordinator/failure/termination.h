// Ends a step whose cause has been chosen: says it, has the tasks signalled, and sees to it that srun ends.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/srun.h"
#include "coordinator/step_state.h"
#include "protocol/failure_record.h"

namespace pmix_custom {

// Why a step is being ended.
struct Cause {
    std::string message;               // empty if another step has told the user
    std::optional<int> exit_code = 1;  // nothing if we don't know how the task ended
    std::vector<NodeId> nodes = {};    // that the message names, and whose logs get it too
    FailureRecord record = {};         // its node is the first of those, unless it names one
    bool looks_cancelled = false;      // then Slurm has spoken, and its exit code stands
    bool is_recorded = true;           // false for an end that was asked for, or that its node has recorded
    bool is_abort = false;
};

// What srun is to exit with.
struct ExitCode {
    int code = 0;             // 0 leaves it to Slurm
    bool must_fail = false;   // then Slurm's 0 becomes 1
    bool is_binding = false;  // the code is an abort's, and stands even if it is 0
};

class StepTermination {
public:
    StepTermination(Loop& loop, const Layout& layout, const StepState& state, AgentLinks& agents, Srun& srun,
                    EndingRules rules);

    void tell(const Cause& cause);
    // Ends the tasks, once the cause has been told.
    void begin();
    // `look` runs after a cause has been told, and the tasks are left alone until it is done.
    void before_signals(std::function<void(Action done)> look) { last_look_ = std::move(look); }
    // Runs once that look is over.
    void when_signalling(Action action);

    // What `node` is to be told, if it joins late or asks.
    control::Terminate order_for(NodeId node) const;

    // Slurm may never tell srun that this node's tasks have ended, so srun is ended once all other tasks have.
    void write_off(NodeId node);

    // Whether the keeper of an agent that has died is waiting for the verdict, to log it.
    void keeper_waits(NodeId node, bool waits);
    // For when ranks or nodes have ended.
    void check_progress();

    ExitCode exit_code() const;

private:
    bool lacks_agent(NodeId node) const;
    void choose_recorder(Cause& cause);
    void signal_tasks();
    void kill_the_rest();

    const Layout& layout_;
    const StepState& state_;
    AgentLinks& agents_;
    Srun& srun_;
    Duration kill_wait_;
    bool goes_on_;  // without a node that is written off
    std::optional<Cause> cause_;
    std::set<NodeId> waiting_keepers_;
    std::optional<NodeId> recorder_;
    std::function<void(Action)> last_look_;
    std::vector<Action> after_look_;
    bool signalling_ = false;
    bool slurm_signals_ = false;
    std::vector<bool> written_off_;
    bool any_written_off_ = false;
    NodeId first_running_ = 0;  // the nodes before this one have ended, or are written off
    std::unique_ptr<Timer> term_timer_;
    std::unique_ptr<Timer> kill_timer_;
    std::unique_ptr<Timer> abandon_timer_;
    bool abandoning_ = false;
};

}  // namespace pmix_custom
