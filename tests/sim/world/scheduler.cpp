#include "scheduler.h"

#include <algorithm>
#include <optional>

namespace pmix_custom::sim {

class SimLoop::SimTimer final : public Timer {
public:
    SimTimer(SimLoop& loop, Action action)
        : loop_(loop), scheduler_(loop.scheduler_), action_(std::make_shared<Action>(std::move(action))) {}
    ~SimTimer() override { SimTimer::cancel(); }

    void start(Duration delay) override {
        cancel();
        ticket_ = scheduler_.after(delay, [this] {
            if (!loop_.is_stopped()) return fire();
            loop_.run_or_hold(lifetime_.guard([this, due = ticket_] {
                if (ticket_ == due) fire();
            }));
        });
    }
    void cancel() override {
        if (ticket_) scheduler_.cancel(*ticket_);
        ticket_.reset();
    }
    bool running() const override { return ticket_.has_value(); }

private:
    void fire() {
        ticket_.reset();
        const std::shared_ptr<Action> action = action_;  // which may destroy the timer
        (*action)();
    }

    SimLoop& loop_;
    Scheduler& scheduler_;
    std::shared_ptr<Action> action_;
    std::optional<Scheduler::Ticket> ticket_;
    Lifetime lifetime_;
};

Scheduler::Ticket Scheduler::at(TimePoint time, Action action) {
    const Ticket ticket(std::max(time, now_), ++tickets_);
    events_.emplace(ticket, std::move(action));
    return ticket;
}

bool Scheduler::step() {
    if (events_.empty()) return false;
    const auto event = events_.extract(events_.begin());
    now_ = event.key().first;
    ++steps_;
    event.mapped()();
    return true;
}

void Scheduler::run() {
    while (step()) {
    }
}

void Scheduler::run_for(Duration duration) {
    const TimePoint end = now_ + duration;
    while (!events_.empty() && events_.begin()->first.first <= end) step();
    now_ = end;
}

std::unique_ptr<Timer> SimLoop::timer(Action action) {
    return std::make_unique<SimTimer>(*this, std::move(action));
}

void SimLoop::after(Duration delay, Action action) {
    scheduler_.after(delay,
                     lifetime_.guard([this, action = std::move(action)]() mutable { run_or_hold(std::move(action)); }));
}

void SimLoop::run_or_hold(Action action) {
    stopped_ ? held_.push_back(std::move(action)) : action();
}

void SimLoop::resume() {
    stopped_ = false;
    for (Action& action : std::exchange(held_, {})) defer(std::move(action));
}

}  // namespace pmix_custom::sim
