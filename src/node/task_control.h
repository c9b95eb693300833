// What a node needs of its ranks' processes. The agent has real ones, and the simulator its own.
#pragma once

#include "base/time.h"

namespace pmix_custom {

class TaskControl {
public:
    virtual ~TaskControl() = default;

    // After `drain` asks the tasks to end, and after `grace` more makes them.
    virtual void terminate(Duration drain, Duration grace) = 0;
    virtual bool any_running() const = 0;
    // Whether the job is suspended, as far as this node can tell.
    virtual bool all_stopped() const = 0;
};

}  // namespace pmix_custom
