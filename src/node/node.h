// One node's part in a step, without its processes and its clients' protocols. The bridges serve their clients with it.
#pragma once

#include "collective/collectives.h"
#include "node/links.h"
#include "node/local_ranks.h"
#include "node/reporter.h"
#include "node/step.h"
#include "node/task_control.h"
#include "node/time.h"
#include "node/watchdog.h"
#include "protocol/services.h"

namespace pmix_custom {

// A Node belongs to the loop's thread, and must last as long as the loop runs.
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
        std::function<void(const FailureRecord&)> record_failure;
    };

    explicit Node(Parts parts);

    // Tells the coordinator that this node is ready, and where its peers find it.
    void join(std::string pmix_series, std::optional<control::Rendezvous> rendezvous = {});

    // Brings this node's data to the next round of `id`, with a log line and a span of the trace. `done` gets all the
    // nodes' data, or an error that the ranks are to hear of. `done` never runs if the failure ends the step.
    void join_collective(const CollectiveId& id, const Bytes& data, Callback<Bytes> done);
    // The same call for a result that is too large to copy.
    void join_collective_in_parts(const CollectiveId& id, const Bytes& data, Callback<Rope> done);

    // A rank's request to the coordinator. The watchdog sees it, and its time does not run while the job is suspended.
    template <class Request>
    void ask_coordinator(Activity activity, const Request& request, Duration timeout,
                         Callback<typename Request::Reply> done) {
        uplink.ask(request, timeout,
                   [token = watchdog.watch({activity, {}, coordinator_peer}), done = std::move(done)](auto reply) {
                       done(std::move(reply));
                   });
    }
    template <class Request>
    void ask_coordinator(const Request& request, Callback<typename Request::Reply> done) {
        ask_coordinator(Activity::request, request, step.settings.timeout, std::move(done));
    }
    void spawn(Rank parent, std::vector<Program> programs, Callback<StepId> done);
    // A lookup's own wait runs on the job's clock too.
    void look_up(service::Lookup request, Callback<service::Lookup::Reply> done);

    // Says goodbye to the peers, and waits until they have all that we sent.
    void leave_peers(Action done);
    // Says goodbye to the coordinator, which takes that to mean that we have left the peers too.
    void leave_coordinator(const Action& done);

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
    void inspect(control::Inspect request, const Callback<control::NodeStatus>& reply);
    void watch_ranks(control::WatchRanks request, const Callback<Stillness>& reply);
    void watch_use(Duration pause);
    void log_verdict(const control::Terminate& order);
    MpiCall mpi_call_of(Activity activity, const RankSet& ranks) const;
    void on_collective_failed(const CollectiveId& id, const control::MeetSurvivors& meeting, const Error& reason,
                              const Callback<Rope>& done);
    void on_member_gone(const CollectiveId& id, NodeId node, const Error& reason);
    void waiting_on(PeerId peer, Duration age);
    void on_libpmix_stuck();
    void on_coordinator_gone(const Error& reason);
    void end_without_coordinator(const std::string& reason);
    void terminate(bool ask_first);
    Duration linger() const;
    void report_undelivered();

    Parts parts_;
    TimePoint ready_;
    uint32_t world_rounds_ = 0;  // completed since the present program began
    std::optional<TimePoint> leaving_since_;
    std::unique_ptr<Timer> use_timer_;
    bool reads_core_ = false;
    Action after_core_;  // our goodbye, if that comes first
    bool ending_ = false;
};

}  // namespace pmix_custom
