// Tells the coordinator what becomes of this node's ranks and links. It is the coordinator that ends a step.
#pragma once

#include <map>
#include <set>

#include "node/examiner.h"
#include "node/links.h"
#include "node/local_ranks.h"
#include "node/step.h"

namespace pmix_custom {

class Reporter {
public:
    Reporter(Loop& loop, const Step& step, LocalRanks& local_ranks, TaskControl& tasks, Uplink& uplink);

    // Others are waiting for a rank that has finished, or whose agent has gone.
    void stranded(const control::Stranded& report);
    // A get from such a rank is about to fail. `weighed` runs once the coordinator has decided, or has taken too long.
    void stranded_get(Rank rank, const Action& weighed);
    // Ranks need a peer, and can't reach it. `given_up` runs if the step goes on without that peer.
    void link_lost(const control::LinkLost& report, const Action& given_up = {});
    // `told` runs once the user has been.
    void overdue(const control::Overdue& report, const Action& told);
    // The rank is to wait for `heard` before it exits, or its peers' complaints could be taken for the first cause.
    // An error means that nobody is going to end it.
    void aborted(Rank rank, int code, std::string_view text, Callback<> heard);
    // A client has broken its protocol. The client is to wait for `heard` too.
    void client_failed(Rank rank, const std::string& message, Callback<> heard);
    // A rank has two clients at once.
    void second_client(Rank rank, bool speaks_pmi = false);
    // libpmix let no client in, although the clients were the job's user's.
    void clients_turned_away();
    // A rank's call has failed. The step ends if the cause is a limit.
    void call_failed(const Error& reason);

    // Whether a call that fails here is its program's affair, and no cause for ending the step.
    bool calls_fail_alone() const { return local_ranks_.any_under_shell(); }
    // Whether a call failed because a rank or node has gone, and the step is about to end for that. The ranks are then
    // left waiting: Open MPI would go on regardless, and bury the cause in its own errors.
    bool ends_step(const Error& reason) const;
    // Never answers a rank's call, because the step is about to end, and any answer would only make the rank add
    // complaints of its own. If no verdict follows, that is a fault of ours, and it ends the step by itself.
    void hold_until_terminated(Activity activity, const auto& /*answer*/) { expect_verdict(activity); }
    // While a report is open or a call is held, ranks wait for the coordinator, and so on the control link.
    std::optional<TimePoint> awaits_verdict_since() const;

    // From now on, ranks die because we kill them.
    void step_is_ending();
    // Sends the changes that have not been reported yet.
    void flush();

private:
    // The node awaits a verdict for as long as one of these lives.
    using Awaiting = std::shared_ptr<TimePoint>;

    Awaiting await_verdict();
    void expect_verdict(Activity activity);
    void report(const control::Failed& failure, Callback<> heard);
    void on_change(const RankState& state);
    void send_findings(const RankState& state);

    Loop& loop_;
    const Step& step_;
    LocalRanks& local_ranks_;
    Uplink& uplink_;
    Examiner examiner_;
    std::map<Rank, RankState> unreported_;
    std::set<Rank> reported_finished_;
    std::unique_ptr<Timer> flush_timer_;
    TimePoint deaths_batched_until_;
    std::weak_ptr<TimePoint> awaits_verdict_since_;
    // The next three are never cleared, since a lost peer stays lost and a held call ends the step.
    std::set<NodeId> reported_links_;
    Awaiting awaits_end_;
    std::unique_ptr<Timer> verdict_timer_;
    std::set<bool> told_in_use_;  // by whether the client was under a shell
    bool told_second_client_ = false;
    bool step_is_ending_ = false;
};

}  // namespace pmix_custom
