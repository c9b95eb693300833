// Time as the job lives it. The agent runs on while its tasks are suspended, and that must not use up their deadlines.
#pragma once

#include "base/time.h"

namespace pmix_custom {

class JobClock final : public Clock {
public:
    explicit JobClock(const Clock& real) : real_(real) {}

    TimePoint now() const override { return real_.now() - suspended_; }
    void discount(Duration suspended) { suspended_ += suspended; }

private:
    const Clock& real_;
    Duration suspended_{};
};

}  // namespace pmix_custom
