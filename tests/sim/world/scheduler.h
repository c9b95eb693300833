// The one clock of a simulation. Events run in the order of their times, and then of their making.
#pragma once

#include <map>
#include <vector>

#include "base/callbacks.h"
#include "io/loop.h"

namespace pmix_custom::sim {

class Scheduler final : public Clock {
public:
    using Ticket = std::pair<TimePoint, uint64_t>;

    TimePoint now() const override { return now_; }
    Ticket at(TimePoint time, Action action);
    Ticket after(Duration delay, Action action) { return at(now_ + delay, std::move(action)); }
    void cancel(const Ticket& ticket) { events_.erase(ticket); }

    // False if no event was left.
    bool step();
    void run();
    void run_for(Duration duration);

    uint64_t steps() const { return steps_; }

private:
    TimePoint now_;
    uint64_t tickets_ = 0;
    uint64_t steps_ = 0;
    std::map<Ticket, Action> events_;
};

// One process's loop. What it has deferred dies with it.
class SimLoop final : public Loop {
public:
    explicit SimLoop(Scheduler& scheduler) : scheduler_(scheduler) {}

    TimePoint now() const override { return scheduler_.now(); }
    std::unique_ptr<Timer> timer(Action action) override;
    void defer(Action action) override { after({}, std::move(action)); }
    void after(Duration delay, Action action);

    // As SIGSTOP and SIGCONT: what falls due meanwhile runs afterwards.
    void stop() { stopped_ = true; }
    void resume();
    bool is_stopped() const { return stopped_; }

private:
    class SimTimer;

    void run_or_hold(Action action);

    Scheduler& scheduler_;
    bool stopped_ = false;
    std::vector<Action> held_;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::sim
