// The step's one point of decision, in srun. The coordinator runs on any loop and transport.
#pragma once

#include <functional>
#include <vector>

#include "coordinator/failure/arbiter.h"
#include "peer/peer_table.h"

namespace pmix_custom {

class Coordinator {
public:
    struct Plan {
        StepId step;
        crypto::Secret secret{};
        Layout layout;
        Settings settings;
        EndingRules ending;
        // For a heterogeneous step, whose apps srun knows only once it has launched every component.
        std::function<std::vector<uint32_t>()> app_of_each_rank;
    };

    Coordinator(Loop& loop, Transport& transport, Srun& srun, Plan plan);

    // For when Slurm has seen every task end. `done` runs once the agents' last words are in or a moment has passed.
    void finish(Action done);

    // Keeps finish() from completing until the result is called, for a question whose answer the user is to see.
    Action delay_finish();

    // For the services that are built on the coordinator.
    const Plan& plan() const { return plan_; }
    const StepState& state() const { return state_; }
    AgentLinks& agents() { return agents_; }
    FailureArbiter& arbiter() { return arbiter_; }

private:
    void send_layout_if_known();
    void find_rendezvous(const Callback<control::Rendezvous>& reply);
    void relay(NodeId from, const control::Relayed& message);
    void check_finished();

    Loop& loop_;
    Plan plan_;
    PeerTable table_;
    Messenger links_;
    StepState state_;
    AgentLinks agents_;
    FailureArbiter arbiter_;
    std::vector<Callback<Bytes>> awaiting_layout_;
    Bytes encoded_layout_;
    std::unique_ptr<Timer> finish_timer_;
    size_t delays_ = 0;
    Action after_delays_;
};

}  // namespace pmix_custom
