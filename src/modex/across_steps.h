// A collective with ranks of other steps. It has three stages: each step gathers its data, the steps' roots exchange
// theirs through the coordinators, and each step hears the result.
#pragma once

#include "modex/library.h"
#include "node/node.h"

namespace pmix_custom::modex {

struct CrossStepRound {
    CollectiveId id;
    std::map<StepId, RankSet> others;  // an empty set stands for all of a step's ranks
    Bytes data;
};

void join_across_steps(Node& node, Library& library, const CrossStepRound& round, Callback<Bytes> done);

}  // namespace pmix_custom::modex
