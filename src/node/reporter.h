// Tells the coordinator what becomes of this node's ranks and links. It is the coordinator that judges.
#pragma once

#include <vector>

#include "collective/collectives.h"
#include "node/local_ranks.h"
#include "node/step.h"
#include "node/uplink.h"

namespace pmix_custom {

class Reporter {
public:
    Reporter(Loop& loop, const Step& step, LocalRanks& local_ranks, Messenger& peers, Collectives& collectives,
             Uplink& uplink);

    // Others are waiting for `rank`, which has ended or finalized.
    void stranded(const control::Stranded& report, const Action& judged = {});

    // From now on, ranks die because we kill them.
    void step_is_ending() { step_is_ending_ = true; }

    // The rank is to wait for `heard` before it exits, or its peers' complaints could be taken for the first cause.
    void aborted(Rank rank, int code, std::string_view text, Callback<> heard);
    // A rank's call has failed. That ends the step if the cause is a limit of the site's.
    void call_failed(const Error& reason);

    // Whether a call failed because a rank or node has gone, and the step is about to end for that. Its ranks are then
    // left waiting: Open MPI would go on regardless, and bury the cause in its own errors.
    bool ends_step(const Error& reason) const;

    // Sends the ends that have not been reported yet.
    void flush();

private:
    void on_change(const RankState& state);
    void on_desertion(const CollectiveId& id, NodeId node, const Error& reason);

    const Step& step_;
    Uplink& uplink_;
    std::vector<RankState> unreported_;
    std::unique_ptr<Timer> flush_timer_;
    bool told_in_use_ = false;
    bool step_is_ending_ = false;
};

}  // namespace pmix_custom
