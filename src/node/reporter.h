// Tells the coordinator what becomes of this node's ranks and links. It is the coordinator that ends a step.
#pragma once

#include <map>
#include <set>

#include "node/local_ranks.h"
#include "node/step.h"
#include "node/uplink.h"

namespace pmix_custom {

class Reporter {
public:
    Reporter(Loop& loop, const Step& step, LocalRanks& local_ranks, Uplink& uplink);

    // Others are waiting for a rank that has finished, or whose agent has gone. `weighed` runs once the coordinator has
    // decided, or has taken too long to.
    void stranded(const control::Stranded& report, const Action& weighed = {});
    // Ranks need `peer`, and can't reach it.
    void link_lost(NodeId peer, const std::string& reason);
    // The rank is to wait for `heard` before it exits, or its peers' complaints could be taken for the first cause.
    // An error means that nobody is going to end it.
    void aborted(Rank rank, int code, std::string_view text, Callback<> heard);
    // Likewise for a client that has broken its protocol.
    void client_failed(Rank rank, const std::string& message, Callback<> heard);
    // A rank has two clients at once.
    void second_client(Rank rank);
    // They were the job's user's, and yet libpmix let none of them in.
    void clients_turned_away();
    // A rank's call has failed. That ends the step if the cause is a limit.
    void call_failed(const Error& reason);

    // Whether a call failed because a rank or node has gone, and the step is about to end for that. Its ranks are then
    // left waiting: Open MPI would go on regardless, and bury the cause in its own errors.
    bool ends_step(const Error& reason) const;
    // Ranks have been left waiting for the coordinator to end the step, which makes that a wait on the control link.
    void await_verdict();
    std::optional<TimePoint> awaits_verdict_since() const { return awaits_verdict_since_; }

    // From now on, ranks die because we kill them.
    void step_is_ending() { step_is_ending_ = true; }
    // Sends the changes that have not been reported yet.
    void flush();

private:
    void on_change(const RankState& state);

    Loop& loop_;
    const Step& step_;
    LocalRanks& local_ranks_;
    Uplink& uplink_;
    std::map<Rank, RankState> unreported_;
    std::set<Rank> reported_finished_;
    std::set<NodeId> reported_links_;
    std::unique_ptr<Timer> flush_timer_;
    std::optional<TimePoint> awaits_verdict_since_;
    std::optional<bool> told_under_shell_;  // once the coordinator knows that we are in use
    bool told_second_client_ = false;
    bool step_is_ending_ = false;
};

}  // namespace pmix_custom
