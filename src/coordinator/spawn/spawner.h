// Starts the steps that this step's ranks spawn, and ends them when this step fails.
#pragma once

#include <map>

#include "coordinator/coordinator.h"
#include "coordinator/spawn/srun_command.h"
#include "peer/siblings.h"
#include "protocol/services.h"

namespace pmix_custom {

class Spawner {
public:
    Spawner(Loop& loop, Coordinator& coordinator, Siblings& siblings, Srun& srun, SrunContext context);

    // Runs `done` once no spawned step is left.
    void await_children(Action done);

private:
    struct Child {
        ChildProcess srun;
        Rank parent = 0;
        bool from_container = false;
        std::vector<std::string> hosts;
        std::optional<PeerId> coordinator;  // once it has reported
        Callback<StepId> started;           // until the step has started or failed to
        bool settled = false;               // its failure has been told, or we are ending it
    };

    void spawn(service::Spawn request, const Callback<StepId>& reply);
    Result<Child> start(const SpawnOrder& order, const std::vector<Bytes>& other_layouts,
                        const Allocation& allocation) const;
    void cannot_spawn(Rank parent, const Error& reason, const Callback<StepId>& reply);
    void on_report(PeerId step, const SpawnReport& report);
    void reap();
    void fail_step(const Cause& cause);
    void ended(Child& child, int wait_status);
    void stop_children();

    Coordinator& coordinator_;
    Siblings& siblings_;
    Srun& srun_;
    SrunContext context_;
    std::map<uint32_t, Child> children_;
    uint32_t last_number_ = 0;
    std::unique_ptr<Timer> reap_timer_;
    std::unique_ptr<Timer> kill_timer_;
    Action all_gone_;
    bool stopping_ = false;
};

// The other end: reports to the parent's Spawner, and fails this step if that srun goes.
void answer_to_parent(Coordinator& coordinator, Siblings& siblings, const SpawnOrder& order);

}  // namespace pmix_custom
