// One node's part in a step, without its processes and its clients' protocols. The bridges serve their clients with it.
#pragma once

#include "collective/collectives.h"
#include "node/local_ranks.h"
#include "node/peer_network.h"
#include "node/reporter.h"
#include "node/step.h"
#include "node/task_control.h"
#include "node/timeline.h"
#include "node/uplink.h"
#include "node/watchdog.h"

namespace pmix_custom {

// It belongs to the loop's thread, and must last as long as the loop runs.
class Node {
public:
    struct Parts {
        Loop& loop;
        JobClock& clock;
        const Step& step;
        Uplink& uplink;
        PeerNetwork& network;
        TaskControl& tasks;
        bool traced = false;
        // Reaches the user without the coordinator.
        std::function<void(std::string_view)> tell_user;
    };

    explicit Node(Parts parts);

    // Tells the coordinator that this node is ready, and where its peers find it.
    void join(std::string pmix_series);

    // Brings this node's data to the next round of `id`, with a log line and a span of the trace. `done` gets all the
    // nodes' data, or an error that the ranks are to hear of. It never runs if the failure ends the step.
    void join_collective(const CollectiveId& id, const Bytes& data, Callback<Bytes> done);

    // Passes on what others still need from this node, and says goodbye to its peers.
    void leave(Action done);

    const Step& step;
    Loop& loop;
    Messenger& peers;
    Uplink& uplink;
    LocalRanks local_ranks;
    Collectives collectives;
    Reporter reporter;
    Watchdog watchdog;
    Timeline timeline;

private:
    void terminate();
    void end_without_coordinator();

    Parts parts_;
    TimePoint ready_;
    std::optional<Error> coordinator_gone_;  // until the step turns out to use us
    bool leaving_ = false;
};

// Never answers a rank's call, because the step is ending and any answer would only make the rank add complaints of
// its own.
inline void hold_until_terminated(const auto& /*answer*/) {}

}  // namespace pmix_custom
