#include "quirks/mpich.h"

#include <fmt/format.h>

#include <unordered_map>

#include "job/layout.h"

namespace pmix_custom::mpich {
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

bool is_even_block(const Layout& layout) {
    const size_t each = layout.ranks_on(0).size();
    for (Rank rank = 0; rank < layout.size(); ++rank) {
        if (layout.node_of(rank) != rank / each) return false;
    }
    return layout.size() == each * layout.node_count() && layout.apps().size() == 1;
}

}  // namespace

std::optional<std::string> process_mapping(const std::vector<NodeId>& node_of_rank, size_t max_bytes) {
    std::vector<NodeId> nodes = numbered_by_appearance(node_of_rank);
    if (auto in_full = spell(nodes, max_bytes)) return in_full;
    nodes.resize(shortest_period(nodes));
    return spell(nodes, max_bytes);
}

Environment defaults_with_pmi(const Layout& layout, bool has_process_mapping) {
    // MPICH 5 refuses to choose when it sees signs of both PMI and PMIx. A build that has only PMIx ignores this.
    Environment defaults{{"MPIR_CVAR_PMI_VERSION", "1"}};
    // Intel MPI 2021.17 works the layout out from Slurm's variables, and takes it to be even.
    if (!is_even_block(layout))
        defaults["I_MPI_NODEMAP_ALGORITHM"] = has_process_mapping ? "pmi_process_mapping" : "pmi_alltoall";
    return defaults;
}

// Intel MPI loads that library by itself only if SLURM_MPI_TYPE is "pmix". Otherwise each rank would run alone.
Environment defaults_without_pmi() {
    return {{"I_MPI_PMI_LIBRARY", "libpmix.so"}};
}

Environment hydra_variables(const Layout& layout, Rank rank) {
    return {
        {"PMI_RANK", std::to_string(rank)},
        {"PMI_SIZE", std::to_string(layout.size())},
        {"MPI_LOCALRANKID", std::to_string(layout.local_rank(rank))},
        {"MPI_LOCALNRANKS", std::to_string(layout.ranks_on(layout.node_of(rank)).size())},
    };
}

}  // namespace pmix_custom::mpich
