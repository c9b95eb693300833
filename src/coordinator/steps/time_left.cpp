#include "coordinator/steps/time_left.h"

#include <algorithm>

#include "protocol/timing.h"

namespace pmix_custom {

void TimeLeft::ask(Handler done) {
    if (heard_at_ && clock_.now() - *heard_at_ < timing::look_at_limit) return done(now());
    askers_.push_back(std::move(done));
    if (askers_.size() > 1) return;
    srun_.seconds_left([this](std::optional<uint32_t> seconds) {
        heard_ = seconds;
        heard_at_ = clock_.now();
        for (const Handler& asker : std::exchange(askers_, {})) asker(seconds);
    });
}

std::optional<uint32_t> TimeLeft::now() const {
    if (!heard_ || !heard_at_) return std::nullopt;
    return *heard_ - std::min(*heard_, static_cast<uint32_t>(whole_seconds(clock_.now() - *heard_at_)));
}

}  // namespace pmix_custom
