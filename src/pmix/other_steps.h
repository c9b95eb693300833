// Makes the job's other steps known to libpmix.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "base/result.h"
#include "job/ids.h"

namespace pmix_custom::pmix {

// The gets that libpmix has passed to us and that have no answer yet, by libpmix's context. Any thread.
class OpenGets {
public:
    // False if that get is open already.
    bool add(void* context, StepId step);
    void remove(void* context);
    std::set<StepId> steps();

private:
    std::mutex mutex_;
    std::map<void*, StepId> gets_;
};

// The steps that libpmix knows, or is about to.
struct OtherSteps {
    // A manager may spawn without end. Beyond this many, the step that was least recently needed is deregistered.
    static constexpr size_t most_known = 256;

    struct Known {
        uint32_t size = 0;
        uint64_t last_use = 0;
    };
    std::map<StepId, Known> known;
    uint64_t uses = 0;
    std::map<StepId, std::vector<Callback<>>> waiters;
};

// Registers other steps of the job with libpmix, which can say nothing of a namespace that it has not been told of.
// `done` gets the size of each.
void learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done);

}  // namespace pmix_custom::pmix
