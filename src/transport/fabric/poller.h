// Drives a fabric from the loop: by its descriptor and by a timer that backs off, or without a pause if the loop is
// busy polling.
#pragma once

#include <functional>
#include <memory>

#include "base/callbacks.h"
#include "io/event_loop.h"
#include "transport/fabric/fabric.h"

namespace pmix_custom::fabric {

class Poller {
public:
    // `handle` may destroy the poller.
    Poller(EventLoop& loop, Fabric& fabric, std::function<void(Events&)> handle);

    // Call this after any call to the fabric, since a library only promises to wake us for what was begun before we
    // slept.
    void poll_soon();

private:
    void poll();
    void rest();

    EventLoop& loop_;
    Fabric& fabric_;
    std::function<void(Events&)> handle_;
    std::unique_ptr<Watch> watch_;  // null if the fabric has no descriptor
    std::unique_ptr<Timer> timer_;
    Duration pause_{};
    bool due_ = false;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::fabric
