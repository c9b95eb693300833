// Passes requests on, between ranks, steps and the user.
#pragma once

#include <vector>

#include "coordinator/coordinator.h"
#include "coordinator/srun.h"
#include "peer/siblings.h"

namespace pmix_custom {

// The time until the job's limit, for ranks that ask. However many do, slurmctld is asked once a minute at most.
class TimeLeft {
public:
    using Handler = std::function<void(std::optional<uint32_t> seconds)>;

    TimeLeft(const Clock& clock, Srun& srun) : clock_(clock), srun_(srun) {}

    void ask(Handler done);

private:
    std::optional<uint32_t> now() const;

    const Clock& clock_;
    Srun& srun_;
    std::vector<Handler> askers_;
    std::optional<TimePoint> heard_at_;
    std::optional<uint32_t> heard_;
};

// Serves the requests that need no state of their own: each is passed on to the agents, the other steps or the user.
void route_requests(Coordinator& coordinator, Siblings& siblings, Srun& srun, TimeLeft& time_left);

}  // namespace pmix_custom
