// The real loop, on libevent. Everything but post() belongs to the thread that runs it.
// Its timers and watches must not outlive it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/files.h"
#include "base/result.h"
#include "io/loop.h"

struct event_base;

namespace pmix_custom {

// Level-triggered interest in one descriptor, which must outlive it. It may be destroyed from its own action.
class Watch {
public:
    virtual ~Watch() = default;
    virtual void enable(bool on) = 0;
};

class EventLoop final : public Loop {
public:
    static Result<std::unique_ptr<EventLoop>> create();
    ~EventLoop() override;

    TimePoint now() const override { return std::chrono::steady_clock::now(); }
    std::unique_ptr<Timer> timer(Action action) override;
    void defer(Action action) override;

    std::unique_ptr<Watch> when_readable(int fd, Action action);  // starts enabled
    std::unique_ptr<Watch> when_writable(int fd, Action action);  // starts disabled

    // Queues an action from another thread, which may call nothing else here. Actions run in order.
    void post(Action action);

    // Runs until stop(). An exception that escapes an action ends the run, and becomes its error.
    Result<> run();
    void stop();

    // Throws if another thread is running the loop.
    void assert_own_thread() const;

    // Trades a core for latency: the loop spins instead of sleeping. Transports may then skip their wake-up calls.
    void set_busy_polling(bool on) { busy_polling_ = on; }
    bool busy_polling() const { return busy_polling_; }

private:
    class Event;
    struct FreeBase {
        void operator()(event_base* base) const;
    };

    EventLoop(std::unique_ptr<event_base, FreeBase> base, Fd doorbell);
    void run_deferred();
    void run_posted();

    std::atomic<std::thread::id> runner_{};  // while run() lasts; first, since making a watch reads it
    std::unique_ptr<event_base, FreeBase> base_;
    Fd doorbell_;
    std::unique_ptr<Watch> doorbell_watch_;
    std::vector<Action> deferred_;
    std::mutex posted_mutex_;
    std::vector<Action> posted_;
    Result<> outcome_;
    bool stopping_ = false;
    bool busy_polling_ = false;
};

}  // namespace pmix_custom
