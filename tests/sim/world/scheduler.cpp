#include "scheduler.h"

#include <algorithm>
#include <optional>

namespace pmix_custom::sim {
namespace {

class SimTimer final : public Timer {
public:
    SimTimer(Scheduler& scheduler, Action action)
        : scheduler_(scheduler), action_(std::make_shared<Action>(std::move(action))) {}
    ~SimTimer() override { SimTimer::cancel(); }

    void start(Duration delay) override {
        cancel();
        ticket_ = scheduler_.after(delay, [this] {
            ticket_.reset();
            const std::shared_ptr<Action> action = action_;  // which may destroy the timer
            (*action)();
        });
    }
    void cancel() override {
        if (ticket_) scheduler_.cancel(*ticket_);
        ticket_.reset();
    }
    bool running() const override { return ticket_.has_value(); }

private:
    Scheduler& scheduler_;
    std::shared_ptr<Action> action_;
    std::optional<Scheduler::Ticket> ticket_;
};

}  // namespace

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
    return std::make_unique<SimTimer>(scheduler_, std::move(action));
}

}  // namespace pmix_custom::sim
