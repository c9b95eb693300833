// Links to the coordinators of the job's other steps, whose sruns run on this host as this user.
// None of them is special, so any may end at any time.
#pragma once

#include <set>

#include "peer/messenger.h"
#include "peer/peer_table.h"
#include "transport/local/local_transport.h"

namespace pmix_custom {

class Siblings {
public:
    Siblings(EventLoop& loop, StepId self);

    // A made-up id for a process that only asks, such as `pmix-custom status`. It does not listen.
    static StepId visitor_of(uint32_t job);

    // The steps of `job` that have a coordinator on this host, whoever runs them.
    static std::vector<StepId> on_this_host(uint32_t job);

    // Finds the steps that we can reach, as of a moment after this call. Finding them takes a read of the host's whole
    // table of sockets, so calls that come close together share one.
    void list(std::function<void(const std::vector<StepId>&)> done);

    // The error is `not_found`, `refused` or `left`.
    Result<> reach(StepId step);
    Result<pid_t> srun_of(StepId step) const;

    template <class Request>
    void ask(StepId step, const Request& request, Duration timeout, Callback<typename Request::Reply> done) {
        if (auto reached = reach(step); !reached) return done(failure_of(reached));
        messenger_.ask(peer_for_step(step), request, timeout, std::move(done));
    }

    // `done` runs when all have answered, or have had their time. `each` gets every reply, even after that, because a
    // step may have given away what it sends. A stopped srun delays only the first requests that it fails to answer.
    template <class Request>
    void ask_all(const Request& request, std::function<void(typename Request::Reply)> each, Action done) {
        list([=, this, done = std::move(done)](const std::vector<StepId>& steps) {
            const auto poll = open_poll(steps, done);
            for (const StepId step : std::set(poll->pending)) {
                ask(step, request, no_deadline, [=, this](auto reply) {
                    if (reply) each(std::move(*reply));
                    answered(*poll, step);
                });
            }
        });
    }

    Messenger& messenger() { return messenger_; }
    void leave(Action done) { table_.leave(200ms, std::move(done)); }

    // Another srun answers at once, unless it is stopped.
    static constexpr Duration reply_timeout = 10s;

private:
    struct Poll {
        std::set<StepId> pending;
        Action done;
        std::unique_ptr<Timer> deadline;
    };

    void scan();
    std::shared_ptr<Poll> open_poll(const std::vector<StepId>& steps, Action done);
    void answered(Poll& poll, StepId step);

    Loop& loop_;
    StepId self_;
    LocalTransport transport_;
    PeerTable table_;
    Messenger messenger_;
    std::set<StepId> reached_;
    std::set<StepId> stalled_;  // those whose srun is stopped, until it answers again
    std::vector<std::function<void(const std::vector<StepId>&)>> listers_;
    std::unique_ptr<Timer> scan_timer_;
    TimePoint next_scan_;
};

}  // namespace pmix_custom
