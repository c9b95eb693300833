// Helps the ranks that are left in a step that survives deaths: tells them who has died, and holds their barriers.
#pragma once

#include <map>
#include <vector>

#include "coordinator/failure/cause_selector.h"

namespace pmix_custom {

class Survivors {
public:
    // `give_up` is called for a node that a barrier has waited for, and that has been silent for `silence_limit`.
    Survivors(Loop& loop, const Layout& layout, const StepState& state, AgentLinks& agents,
              const CauseSelector& selector, Duration silence_limit,
              std::function<void(NodeId, const Outage&)> give_up);

    // For a fault-tolerant step.
    void announce(Rank dead, bool by_signal);
    void on_join(NodeId node);
    // For when ranks or nodes have ended.
    void check_barriers();

private:
    struct Barrier {
        std::vector<Callback<Empty>> waiting;
        NodeId awaited = 0;  // the nodes before this one have come, or never will
        bool has_data = false;
    };

    void send_deaths();
    void meet(NodeId node, const control::MeetSurvivors& request, const Callback<Empty>& reply);
    void look_at_barriers();
    bool has_rank_left(NodeId node) const;

    const Clock& clock_;
    const Layout& layout_;
    const StepState& state_;
    AgentLinks& agents_;
    const CauseSelector& selector_;
    Duration silence_limit_;
    std::function<void(NodeId, const Outage&)> give_up_;

    std::vector<Rank> killed_;  // not yet announced, like the next
    std::vector<Rank> gone_otherwise_;
    control::Died announced_;  // for the nodes that join later
    TimePoint announced_at_;
    bool is_gathering_ = false;
    std::unique_ptr<Timer> announce_timer_;

    std::map<std::pair<Activity, uint64_t>, Barrier> barriers_;
    std::map<std::pair<Activity, NodeId>, uint64_t> rounds_reached_;
    std::unique_ptr<Timer> barrier_timer_;
};

}  // namespace pmix_custom
