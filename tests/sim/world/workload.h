// Random jobs, and what their collectives must return.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "collective/round_queue.h"
#include "job/layout.h"
#include "random.h"

namespace pmix_custom::sim {

Layout block_layout(uint32_t nodes, uint32_t ranks_per_node);
Layout random_layout(Random& random, uint32_t most_nodes);
RankSet random_subset(Random& random, const Layout& layout);

// Thresholds so low that a few hundred bytes take every path.
collective::Tuning random_tuning(Random& random);

// One round of one collective.
struct Round {
    CollectiveId id;
    std::map<NodeId, Bytes> brought;  // by each node that takes part

    static Round random(Random& random, const Layout& layout, const CollectiveId& id);

    // A fence of a whole step brings the ranks' values instead, if any node is to bring something.
    bool collects() const {
        return std::ranges::any_of(brought, [](const auto& entry) { return !entry.second.empty(); });
    }

    // Whether `result` is what the nodes brought, end to end, in any order.
    bool is_result(std::string_view result) const;
};

// Rounds of a few collectives that overlap, in the order in which every node joins them.
std::vector<Round> random_rounds(Random& random, const Layout& layout, uint32_t count);

}  // namespace pmix_custom::sim
