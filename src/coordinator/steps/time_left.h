// The time until the job's limit, for ranks that ask. However many do, slurmctld is asked once a minute at most.
#pragma once

#include <vector>

#include "coordinator/srun.h"

namespace pmix_custom {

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

}  // namespace pmix_custom
