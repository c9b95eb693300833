// A thread for calls that would block a loop. It starts with the first call, and makes them in order.
#pragma once

#include <memory>

#include "io/event_loop.h"

namespace pmix_custom {

class Worker {
public:
    explicit Worker(EventLoop& loop);
    // Drops the calls that have not begun. It does not wait for one that has, whose `done` never runs.
    ~Worker();
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    // `done` runs from the loop once `call` has returned. The caller bounds how many wait.
    void run(Action call, Action done = {});
    // Blocks until every call has returned.
    void drain();

private:
    struct Queue;

    std::shared_ptr<Queue> queue_;
    bool started_ = false;
};

}  // namespace pmix_custom
