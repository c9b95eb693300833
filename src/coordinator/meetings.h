#pragma once

#include <deque>
#include <map>

#include "coordinator/coordinator.h"
#include "coordinator/siblings.h"
#include "peer/services.h"

namespace pmix_custom {

// The part of a collective that lies between steps. Each step gathers its own nodes first, and its root then meets the
// other steps' roots here: every coordinator sends its step's data to all the others.
class Meetings {
public:
    Meetings(Coordinator& coordinator, Siblings& siblings);

private:
    struct Waiting {
        std::vector<StepId> steps;
        Callback<Bytes> reply;
    };

    // Like a series of collective rounds, matched by order.
    struct Series {
        std::deque<Waiting> waiting;
        std::map<NodeId, std::deque<Bytes>> arrivals;
    };

    void meet(const service::Meet& request, Callback<Bytes> reply);
    void advance(const std::string& key);

    StepId self_;
    Siblings& siblings_;
    std::map<std::string, Series> series_;
};

}  // namespace pmix_custom
