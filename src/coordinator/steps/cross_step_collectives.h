// The part of a collective that lies between steps. Each step gathers its own nodes first, and the steps' roots then
// exchange their data here: every coordinator sends its step's data to all the others.
#pragma once

#include <deque>
#include <map>

#include "coordinator/coordinator.h"
#include "peer/siblings.h"
#include "protocol/services.h"

namespace pmix_custom {

class CrossStepCollectives {
public:
    CrossStepCollectives(Coordinator& coordinator, Siblings& siblings);

private:
    struct Waiting {
        std::vector<StepId> steps;
        Callback<Bytes> reply;
    };

    // The open rounds of one collective, matched by their order.
    struct PendingExchange {
        std::deque<Waiting> waiting;
        std::map<PeerId, std::deque<Bytes>> arrivals;
    };

    void take_part(const service::Exchange& request, Callback<Bytes> reply);
    void advance(const std::string& key);

    StepId self_;
    Siblings& siblings_;
    std::map<std::string, PendingExchange> exchanges_;
};

}  // namespace pmix_custom
