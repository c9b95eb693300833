#pragma once

#include "collective/collectives.h"
#include "io/event_loop.h"
#include "node/reporter.h"
#include "node/roster.h"
#include "node/step.h"
#include "node/timeline.h"
#include "node/watchdog.h"
#include "peer/uplink.h"

namespace pmix_custom {

// All that a bridge needs to serve its clients. `step` and `loop.post` may be used from any thread, the rest only from
// the loop's. It all lasts until the agent exits.
struct Node {
    const Step& step;
    EventLoop& loop;
    Roster& roster;
    Messenger& peers;
    Uplink& uplink;
    Collectives& collectives;
    Reporter& reporter;
    Watchdog& watchdog;
    Timeline& timeline;
};

}  // namespace pmix_custom
