#include "workload.h"

#include <algorithm>

namespace pmix_custom::sim {
namespace {

Layout layout_of(uint32_t nodes, std::vector<NodeId> node_of_rank) {
    std::vector<std::string> names;
    for (NodeId node = 0; node < nodes; ++node) names.push_back("n" + std::to_string(node));
    return Layout::make(std::move(names), std::move(node_of_rank)).value();
}

// It starts with the node's number, by which is_result() finds it.
Bytes contribution_of(Random& random, NodeId node, size_t size) {
    if (size == 0) return {};
    std::string data(sizeof node + size, '\0');
    wire::store(data.data(), node);
    std::generate(data.begin() + sizeof node, data.end(),
                  [state = random.below(UINT32_MAX)]() mutable { return (state = state * 1664525 + 1) >> 24U; });
    return Bytes(std::move(data));
}

}  // namespace

Layout block_layout(uint32_t nodes, uint32_t ranks_per_node) {
    std::vector<NodeId> node_of_rank;
    for (NodeId node = 0; node < nodes; ++node) node_of_rank.insert(node_of_rank.end(), ranks_per_node, node);
    return layout_of(nodes, std::move(node_of_rank));
}

Layout random_layout(Random& random, uint32_t most_nodes) {
    const uint32_t nodes = random.between(1, random.percent(50) ? std::min(most_nodes, 6U) : most_nodes);
    std::vector<NodeId> node_of_rank;
    for (NodeId node = 0; node < nodes; ++node) {
        for (uint32_t ranks = random.between(1, 3); ranks > 0; --ranks) {
            node_of_rank.insert(node_of_rank.begin() + random.below(node_of_rank.size() + 1), node);
        }
    }
    return layout_of(nodes, std::move(node_of_rank));
}

RankSet random_subset(Random& random, const Layout& layout) {
    const uint32_t density = random.between(5, 90);
    std::vector<Rank> ranks = {random.below(layout.size())};
    for (Rank rank = 0; rank < layout.size(); ++rank) {
        if (random.percent(density)) ranks.push_back(rank);
    }
    return RankSet::of(std::move(ranks));
}

collective::Tuning random_tuning(Random& random) {
    collective::Tuning tuning;
    tuning.width = random.one_of({2, 2, 3, 5, 32});
    tuning.eager_bytes = random.one_of({0, 100, 1 << 20});
    tuning.narrow_bytes = random.one_of({0, 300, 1 << 20});
    tuning.piece_bytes = random.one_of({97, 1000, 1 << 20});
    return tuning;
}

Round Round::random(Random& random, const Layout& layout, const CollectiveId& id) {
    Round round{id, {}};
    const uint32_t bringers_percent = random.one_of({0, 15, 100, 100});
    const uint32_t most_bytes = random.one_of({8, 60, 200});
    for (const NodeId node : layout.nodes_of(id.ranks)) {
        const size_t size = random.percent(bringers_percent) ? random.between(1, most_bytes) : 0;
        round.brought[node] = contribution_of(random, node, size);
    }
    return round;
}

bool Round::is_result(std::string_view result) const {
    auto unseen = brought;
    std::erase_if(unseen, [](const auto& entry) { return entry.second.empty(); });
    while (result.size() >= sizeof(NodeId)) {
        const auto next = unseen.extract(wire::load<NodeId>(result.data()));
        if (!next || !result.starts_with(next.mapped().view())) return false;
        result.remove_prefix(next.mapped().size());
    }
    return result.empty() && unseen.empty();
}

std::vector<Round> random_rounds(Random& random, const Layout& layout, uint32_t count) {
    using Kind = Activity;
    std::vector<CollectiveId> ids = {{Kind::fence, RankSet::all(layout.size()), ""}};
    for (uint32_t more = random.below(4); more > 0; --more) {
        ids.push_back({random.one_of({Kind::fence, Kind::group}),
                       random.percent(25) ? ids.back().ranks : random_subset(random, layout),
                       random.one_of({"", "g"})});
    }
    std::vector<Round> rounds;
    while (rounds.size() < count) rounds.push_back(Round::random(random, layout, ids[random.below(ids.size())]));
    return rounds;
}

}  // namespace pmix_custom::sim
