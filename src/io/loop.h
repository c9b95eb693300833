// Time and turns. Code that needs no descriptor sees only this, so the simulator can run it.
#pragma once

#include <functional>
#include <memory>

#include "base/time.h"

namespace pmix_custom {

using Action = std::function<void()>;

// Fires once per start(). Destroying it cancels it, even from its own action.
class Timer {
public:
    virtual ~Timer() = default;
    virtual void start(Duration delay) = 0;  // replaces an earlier start
    virtual void cancel() = 0;
    virtual bool running() const = 0;
};

class Loop : public Clock {
public:
    virtual std::unique_ptr<Timer> timer(Action action) = 0;

    // Runs `action` on the loop soon, but never before the caller has returned to it. Order is kept.
    virtual void defer(Action action) = 0;
};

}  // namespace pmix_custom
