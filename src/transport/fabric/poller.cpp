#include "transport/fabric/poller.h"

#include <algorithm>

namespace pmix_custom::fabric {
namespace {

constexpr Duration shortest_pause = 100us;
constexpr Duration longest_pause = 10ms;
// The timer runs even if there is a descriptor, since that of Omni-Path's providers signals only what a poll has
// already found.
constexpr Duration shortest_sleep = 1ms;
constexpr Duration longest_sleep = 50ms;

// A turn of the loop costs a system call, which would otherwise lie in the way of every other message.
constexpr int busy_polls_per_turn = 32;

}  // namespace

Poller::Poller(EventLoop& loop, Fabric& fabric, std::function<void(Events&)> handle)
    : loop_(loop), fabric_(fabric), handle_(std::move(handle)), timer_(loop.timer([this] { poll_soon(); })) {
    if (fabric.descriptor() >= 0) watch_ = loop.when_readable(fabric.descriptor(), [this] { poll_soon(); });
    poll_soon();
}

void Poller::poll_soon() {
    if (!std::exchange(due_, true)) loop_.defer(lifetime_.guard([this] { poll(); }));
}

void Poller::poll() {
    Events events;
    for (int polls = loop_.busy_polling() ? busy_polls_per_turn : 1; polls > 0 && events.empty(); --polls) {
        events = fabric_.poll();
    }
    if (!events.empty()) {
        pause_ = {};
        const auto alive = lifetime_.observe();
        const auto handle = handle_;
        handle(events);
        if (alive.expired()) return;
    }
    due_ = false;
    rest();
}

void Poller::rest() {
    if (watch_) watch_->enable(!loop_.busy_polling());
    switch (loop_.busy_polling() ? NextPoll::now : fabric_.prepare_to_sleep()) {
        case NextPoll::now:
            return poll_soon();
        case NextPoll::soon:
            pause_ = std::clamp(2 * pause_, shortest_pause, longest_pause);
            return timer_->start(pause_);
        case NextPoll::on_event:
            pause_ = std::clamp(2 * pause_, shortest_sleep, longest_sleep);
            return timer_->start(pause_);
    }
}

}  // namespace pmix_custom::fabric
