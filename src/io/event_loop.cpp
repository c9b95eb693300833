#include "io/event_loop.h"

#include <event2/event.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <exception>
#include <new>
#include <stdexcept>

namespace pmix_custom {

class EventLoop::Event final : public Timer, public Watch {
public:
    Event(EventLoop& loop, int fd, short kinds, Action action)
        : loop_(loop),
          action_(std::make_shared<Action>(std::move(action))),
          event_(event_new(loop.base_.get(), fd, kinds, fire, this), event_free) {
        loop_.assert_own_thread();
        if (!event_) throw std::bad_alloc();
    }

    void start(Duration delay) override {
        loop_.assert_own_thread();
        const auto micros = std::chrono::ceil<std::chrono::microseconds>(std::max(delay, Duration::zero())).count();
        const timeval after{micros / 1'000'000, micros % 1'000'000};
        event_add(event_.get(), &after);
    }
    void cancel() override { event_del(event_.get()); }
    bool running() const override { return event_pending(event_.get(), EV_TIMEOUT, nullptr) != 0; }

    void enable(bool on) override {
        if (on == enabled_) return;
        if ((on ? event_add(event_.get(), nullptr) : event_del(event_.get())) != 0 && on) {
            throw std::runtime_error(errno_text("can't watch a descriptor"));
        }
        enabled_ = on;
    }

private:
    static void fire(evutil_socket_t /*fd*/, short /*kinds*/, void* context) noexcept {
        // The action may destroy the event, so take what we need first.
        EventLoop& loop = static_cast<Event*>(context)->loop_;
        const std::shared_ptr<Action> action = static_cast<Event*>(context)->action_;
        try {
            (*action)();
        } catch (const std::exception& error) {
            loop.outcome_ = Failure(Error{Errc::failed, error.what()});
            loop.stop();
        }
    }

    EventLoop& loop_;
    std::shared_ptr<Action> action_;
    std::unique_ptr<event, void (*)(event*)> event_;
    bool enabled_ = false;
};

void EventLoop::FreeBase::operator()(event_base* base) const {
    event_base_free(base);
}

Result<std::unique_ptr<EventLoop>> EventLoop::create() {
    const std::unique_ptr<event_config, void (*)(event_config*)> config(event_config_new(), event_config_free);
    if (!config) return fail_errno("can't create an event loop");
    // libpmix turns libevent's locks on for the whole process; only one thread uses this base.
    event_config_set_flag(config.get(), EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    std::unique_ptr<event_base, FreeBase> base(event_base_new_with_config(config.get()));
    Fd doorbell(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!base || !doorbell) return fail_errno("can't create an event loop");
    return std::unique_ptr<EventLoop>(new EventLoop(std::move(base), std::move(doorbell)));
}

EventLoop::EventLoop(std::unique_ptr<event_base, FreeBase> base, Fd doorbell)
    : base_(std::move(base)),
      doorbell_(std::move(doorbell)),
      doorbell_watch_(when_readable(doorbell_.get(), [this] { run_posted(); })) {}

EventLoop::~EventLoop() {
    // What an action owns may defer another as it is destroyed.
    posted_.clear();
    while (!deferred_.empty()) std::exchange(deferred_, {}).clear();
}

std::unique_ptr<Timer> EventLoop::timer(Action action) {
    return std::make_unique<Event>(*this, -1, 0, std::move(action));
}

std::unique_ptr<Watch> EventLoop::when_readable(int fd, Action action) {
    auto watch = std::make_unique<Event>(*this, fd, EV_READ | EV_PERSIST, std::move(action));
    watch->enable(true);
    return watch;
}

std::unique_ptr<Watch> EventLoop::when_writable(int fd, Action action) {
    return std::make_unique<Event>(*this, fd, EV_WRITE | EV_PERSIST, std::move(action));
}

void EventLoop::assert_own_thread() const {
    const std::thread::id runner = runner_.load(std::memory_order_relaxed);
    if (runner != std::thread::id() && runner != std::this_thread::get_id()) {
        throw std::logic_error("the loop's state was used from another thread");
    }
}

void EventLoop::defer(Action action) {
    assert_own_thread();
    deferred_.push_back(std::move(action));
}

void EventLoop::post(Action action) {
    bool was_empty = false;
    {
        const std::lock_guard lock(posted_mutex_);
        was_empty = posted_.empty();
        posted_.push_back(std::move(action));
    }
    if (was_empty) eventfd_write(doorbell_.get(), 1);
}

void EventLoop::run_posted() {
    eventfd_t rings = 0;
    eventfd_read(doorbell_.get(), &rings);
    std::vector<Action> batch;
    {
        const std::lock_guard lock(posted_mutex_);
        batch.swap(posted_);
    }
    for (const Action& action : batch) action();
}

void EventLoop::run_deferred() {
    // One batch a turn, so that an action which defers itself can't starve the descriptors.
    for (const Action& action : std::exchange(deferred_, {})) action();
}

Result<> EventLoop::run() {
    runner_ = std::this_thread::get_id();
    try {
        for (run_deferred(); !stopping_; run_deferred()) {
            const bool may_sleep = deferred_.empty() && !busy_polling_;
            if (event_base_loop(base_.get(), may_sleep ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK) < 0) {
                outcome_ = fail_errno("the event loop failed");
                break;
            }
        }
    } catch (const std::exception& error) {
        outcome_ = Failure(Error{Errc::failed, error.what()});
    }
    runner_ = std::thread::id();
    stopping_ = false;
    return std::exchange(outcome_, {});
}

void EventLoop::stop() {
    stopping_ = true;
}

}  // namespace pmix_custom
