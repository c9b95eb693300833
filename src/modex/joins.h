// What fences, connects and group operations have in common, from when libpmix hands one over until it has the result.
#pragma once

#include <list>

#include "modex/fences.h"
#include "modex/library.h"
#include "node/node.h"

namespace pmix_custom::modex {

// A collective with ranks of other steps. It has three stages: each step gathers its data, the steps' roots exchange
// theirs through the coordinators, and each step hears the result.
struct CrossStepRound {
    CollectiveId id;
    std::map<StepId, RankSet> others;  // an empty set stands for all of a step's ranks
    Bytes data;
};

void join_across_steps(Node& node, Library& library, const CrossStepRound& round, Callback<Bytes> done);

// What fences, connects and group operations have in common, from when libpmix hands one over until it has the result.
// The processes that a client names, in canonical form.
struct Participants {
    RankSet own;  // of this step

    // Of the job's other steps. An empty set stands for all of a step's ranks, since we may not know its size yet.
    std::map<StepId, RankSet> others = {};
};

struct CollectiveRequest {
    Activity kind = Activity::fence;
    Participants participants;
    std::string label = {};
    Bytes data = {};                          // of a group
    std::optional<Collected> collected = {};  // of a fence
    std::optional<std::chrono::seconds> timeout = {};

    // libpmix stops counting a local rank whose socket closes, and so may hand a collective over without it.
    bool is_incomplete = false;
    const void* handle = nullptr;  // libpmix's own
};

class Joins {
public:
    Joins(Node& node, Library& library, Fences& fences) : node_(node), library_(library), fences_(fences) {}

    // `done` gets the data of all nodes, unless the step is ending and the ranks are better left waiting.
    void join(CollectiveRequest request, Callback<Bytes> done);

private:
    struct Incomplete {
        CollectiveRequest request;
        Callback<Bytes> done;
        Watchdog::Token token;
        std::unique_ptr<Timer> timer = {};
        Duration pause = 1ms;
    };
    using Place = std::list<Incomplete>::iterator;

    bool lacks_the_dead(const CollectiveRequest& request) const;
    void await_next_programs(Place place);
    void collect_and_proceed(CollectiveRequest request, Callback<Bytes> done);
    void proceed(const CollectiveRequest& request, Callback<Bytes> done);
    Callback<Bytes> with_time_limit(const CollectiveRequest& request, Duration limit, Callback<Bytes> done);

    Node& node_;
    Library& library_;
    Fences& fences_;
    std::list<Incomplete> incomplete_;  // each stays until its ranks have come, or the step ends
};

}  // namespace pmix_custom::modex
