// What fences, connects and group operations have in common.
#pragma once

#include <map>

#include "pmix/bridge.h"

namespace pmix_custom::pmix {

// The processes that a client names, in canonical form.
struct Participants {
    RankSet own;  // of this step

    // Of the job's other steps. An empty set stands for all of a step's ranks, since we may not know its size yet.
    std::map<StepId, RankSet> others;

    static Result<Participants> from(const pmix_proc_t* procs, size_t count);
};

struct CollectiveRequest {
    Activity kind = Activity::fence;
    Participants participants;
    std::string label;
    Bytes data;
    std::optional<std::chrono::seconds> timeout;

    // A local participant went away, so libpmix gave up waiting for it.
    bool incomplete = false;
    // A fence whose `data` libpmix has collected from the ranks.
    bool collects = false;

    static Result<CollectiveRequest> from(Activity kind, const pmix_proc_t* procs, size_t count,
                                          const InfoView& directives, const void* upcall_context);
};

// Joins it. `done` gets the data of all nodes, unless the step is ending and the ranks are better left waiting.
void join_collective(const Result<CollectiveRequest>& request, Callback<Bytes> done);

}  // namespace pmix_custom::pmix
