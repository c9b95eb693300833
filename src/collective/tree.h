// The shape of the trees over which a collective runs.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "job/ids.h"

namespace pmix_custom {

struct Family {
    std::optional<NodeId> parent;
    std::vector<NodeId> children;

    bool has_child(NodeId node) const { return std::find(children.begin(), children.end(), node) != children.end(); }
};

// One node's place in the two trees that span a collective's nodes. Both have the lowest node as their root.
struct Trees {
    // Contributions go up it, and outcomes down: few hops.
    Family wide;

    // A large result goes down it in pieces: binary, so that no node sends more than two copies. Its inner nodes are
    // leaves of the wide tree, which have sent the least on the way up.
    Family narrow;

    size_t node_count = 0;

    // `nodes` is ascending. Nothing if `self` is not among them. The wide tree has the fewest levels that `width`
    // allows, and is no wider than those need.
    static std::optional<Trees> around(NodeId self, std::span<const NodeId> nodes, uint32_t width);
};

}  // namespace pmix_custom
