#pragma once

#include <functional>
#include <vector>

#include "coordinator/judge.h"
#include "peer/peer_table.h"

namespace pmix_custom {

// The step's one point of decision, in srun. It runs on any loop and transport.
class Coordinator {
public:
    struct Plan {
        StepId step;
        crypto::Secret secret{};
        Layout layout;

        // For a heterogeneous step, whose apps srun knows only once it has launched every component.
        std::function<std::vector<uint32_t>()> app_of_each_rank;
    };

    Coordinator(Loop& loop, Transport& transport, Srun& srun, Plan plan);

    // For when Slurm has seen every task end. `done` runs once the agents' last words are in or a moment has passed.
    void finish(Action done);

    // For the services that are built on it.
    const Plan& plan() const { return plan_; }
    const Roll& roll() const { return roll_; }
    Agents& agents() { return agents_; }
    Verdict& verdict() { return verdict_; }
    Judge& judge() { return judge_; }

private:
    void send_layout(Callback<Bytes> reply);
    void relay(NodeId from, const control::Relayed& message);
    void check_finished();

    Loop& loop_;
    Plan plan_;
    PeerTable table_;
    Messenger links_;
    Roll roll_;
    Agents agents_;
    Verdict verdict_;
    Judge judge_;
    std::vector<Callback<Bytes>> awaiting_layout_;
    Bytes encoded_layout_;
    std::unique_ptr<Timer> finish_timer_;
};

}  // namespace pmix_custom
