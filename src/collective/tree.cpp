#include "collective/tree.h"

#include <algorithm>

namespace pmix_custom {
namespace {

// Positions are numbered level by level, as in a heap.
template <class NodeAt>
Family family_at(size_t position, size_t count, size_t width, NodeAt node_at) {
    Family family;
    if (position > 0) family.parent = node_at((position - 1) / width);
    const size_t first_child = position * width + 1;
    for (size_t child = first_child; child < std::min(first_child + width, count); ++child) {
        family.children.push_back(node_at(child));
    }
    return family;
}

size_t depth_of(size_t count, size_t width) {
    size_t depth = 0;
    for (size_t position = count - 1; position > 0; position = (position - 1) / width) ++depth;
    return depth;
}

// Width that saves no hop only makes a parent's queue longer.
size_t balanced_width(size_t count, size_t widest) {
    const size_t depth = depth_of(count, widest);
    size_t width = 2;
    while (depth_of(count, width) > depth) ++width;
    return width;
}

}  // namespace

std::optional<Trees> Trees::around(NodeId self, std::span<const NodeId> nodes, uint32_t width) {
    const auto found = std::lower_bound(nodes.begin(), nodes.end(), self);
    if (found == nodes.end() || *found != self) return std::nullopt;
    const auto index = static_cast<size_t>(found - nodes.begin());
    const size_t count = nodes.size();
    const auto mirrored = [count](size_t i) { return (count - i) % count; };
    return Trees{family_at(index, count, balanced_width(count, width), [&](size_t i) { return nodes[i]; }),
                 family_at(mirrored(index), count, 2, [&](size_t i) { return nodes[mirrored(i)]; }), count};
}

}  // namespace pmix_custom
