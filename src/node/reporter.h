#pragma once

#include <vector>

#include "collective/collectives.h"
#include "node/roster.h"
#include "node/step.h"
#include "peer/uplink.h"

namespace pmix_custom {

// Tells the coordinator what becomes of this node's ranks and links. It is the coordinator that judges.
class Reporter {
public:
    Reporter(Loop& loop, const Step& step, Roster& roster, Messenger& peers, Collectives& collectives, Uplink& uplink);

    // Others are waiting for `rank`, which has ended or finalized.
    void stranded(const control::Stranded& report, const Action& judged = {});

    // From now on, ranks die because we kill them.
    void step_is_ending() { step_is_ending_ = true; }

    // Whether the ranks in a collective that failed with `reason` are to hear of it. They are not if a rank or node has
    // gone and the step is about to end for that: Open MPI would go on regardless, and bury the cause in its own
    // errors.
    bool release_after(const Error& reason);

    // Sends the ends that have not been reported yet.
    void flush();

private:
    void on_change(const Roster::RankState& state);
    void on_desertion(const CollectiveId& id, NodeId node, const Error& reason);

    const Step& step_;
    Uplink& uplink_;
    std::vector<Roster::RankState> unreported_;
    std::unique_ptr<Timer> flush_timer_;
    bool told_in_use_ = false;
    bool step_is_ending_ = false;
};

}  // namespace pmix_custom
