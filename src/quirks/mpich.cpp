#include "quirks/mpich.h"

#include <fmt/format.h>

#include <unordered_map>

#include "job/layout.h"

namespace pmix_custom {
namespace {

// MPICH 4.0 starts over at the first block that begins with node 0, so that has to be the first of all.
std::vector<NodeId> numbered_by_appearance(std::vector<NodeId> nodes) {
    std::unordered_map<NodeId, NodeId> numbers;
    for (NodeId& node : nodes) node = numbers.try_emplace(node, static_cast<NodeId>(numbers.size())).first->second;
    return nodes;
}

// By the prefix function of Knuth, Morris and Pratt. The last repetition may be cut short.
size_t shortest_period(const std::vector<NodeId>& nodes) {
    std::vector<uint32_t> border(nodes.size());
    for (size_t i = 1; i < nodes.size(); ++i) {
        uint32_t length = border[i - 1];
        while (length > 0 && nodes[i] != nodes[length]) length = border[length - 1];
        border[i] = nodes[i] == nodes[length] ? length + 1 : 0;
    }
    return nodes.size() - border.back();
}

std::optional<std::string> spell(const std::vector<NodeId>& nodes, size_t max_bytes) {
    std::string text = "(vector";
    for (const Run& run : runs_of(nodes)) {
        for (uint32_t round = 0; round < run.rounds; ++round) {
            text += fmt::format(",({},{},{})", run.first, run.values, run.each);
            if (text.size() >= max_bytes) return std::nullopt;
        }
    }
    return text + ')';
}

}  // namespace

std::optional<std::string> process_mapping(const std::vector<NodeId>& node_of_rank, size_t max_bytes) {
    std::vector<NodeId> nodes = numbered_by_appearance(node_of_rank);
    if (auto in_full = spell(nodes, max_bytes)) return in_full;
    nodes.resize(shortest_period(nodes));
    return spell(nodes, max_bytes);
}

}  // namespace pmix_custom
