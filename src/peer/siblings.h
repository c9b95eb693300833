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

    // Those that we can reach, as of a moment after this call. Finding them takes a read of the host's whole table of
    // sockets, so calls that come close together share one.
    void list(std::function<void(const std::vector<StepId>&)> done);

    // The error is `not_found`, `refused` or `left`.
    Result<> reach(StepId step);

    template <class Request>
    void ask(StepId step, const Request& request, Duration timeout, Callback<typename Request::Reply> done) {
        if (auto reached = reach(step); !reached) return done(failure_of(reached));
        messenger_.ask(peer_for_step(step), request, timeout, std::move(done));
    }

    // `done` gets the replies of those that gave one. A stopped srun delays only the requests that find it out.
    template <class Request>
    void ask_all(const Request& request, std::function<void(std::vector<typename Request::Reply>)> done) {
        struct Poll {
            std::vector<typename Request::Reply> replies;
            size_t pending = 0;
        };
        list([this, request, done = std::move(done)](std::vector<StepId> steps) {
            std::erase_if(steps, [this](StepId step) { return stalled_.contains(step); });
            if (steps.empty()) return done({});
            const auto poll = std::make_shared<Poll>(Poll{{}, steps.size()});
            for (const StepId step : steps) {
                ask(step, request, reply_timeout, [this, step, poll, done](auto reply) {
                    if (reply) poll->replies.push_back(std::move(*reply));
                    if (!reply && reply.error().code == Errc::timed_out) mark_stalled(step);
                    if (--poll->pending == 0) done(std::move(poll->replies));
                });
            }
        });
    }

    Messenger& messenger() { return messenger_; }
    void leave(Action done) { table_.leave(200ms, std::move(done)); }

    // Another srun answers at once, unless it is stopped.
    static constexpr Duration reply_timeout = 10s;

private:
    void scan();
    void mark_stalled(StepId step);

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
