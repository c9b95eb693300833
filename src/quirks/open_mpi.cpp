#include "quirks/open_mpi.h"

#include "base/text.h"
#include "base/wire.h"

namespace pmix_custom::open_mpi {

// Omni-Path's PSM2 wants one key that all ranks share and no other step has. The key gives away nothing of the secret.
Environment variables(const crypto::Secret& secret) {
    const crypto::Proof bits = crypto::prove(secret, "transport key");
    const char* raw = reinterpret_cast<const char*>(bits.data());
    return {{"OMPI_MCA_orte_precondition_transports",
             fmt::format("{:016x}-{:016x}", wire::load<uint64_t>(raw), wire::load<uint64_t>(raw + sizeof(uint64_t)))}};
}

Environment defaults(const Circumstances& step) {
    Environment defaults;
    // Release 4 does not ask for PMIX_NODE_OVERSUBSCRIBED.
    if (step.is_oversubscribed) defaults["OMPI_MCA_mpi_oversubscribe"] = "1";
    // The other component reorders ranks by their nodes' ids, and hangs or exits if it can't get them all.
    if (step.lacks_node_ids) defaults["OMPI_MCA_topo"] = "basic";
    // Release 5's two-level collectives leave a rank waiting in a communicator that has been revoked.
    if (step.is_fault_tolerant) defaults["OMPI_MCA_coll_han_priority"] = "0";
    return defaults;
}

Environment mpirun_variables(const Layout& layout, Rank rank, uint32_t node_rank) {
    return {
        {"OMPI_COMM_WORLD_RANK", std::to_string(rank)},
        {"OMPI_COMM_WORLD_SIZE", std::to_string(layout.size())},
        {"OMPI_COMM_WORLD_LOCAL_RANK", std::to_string(layout.local_rank(rank))},
        {"OMPI_COMM_WORLD_LOCAL_SIZE", std::to_string(layout.ranks_on(layout.node_of(rank)).size())},
        {"OMPI_COMM_WORLD_NODE_RANK", std::to_string(node_rank)},
    };
}

KeyValues app_keys(const Layout& layout) {
    std::vector<std::string> sizes;
    std::vector<std::string> firsts;
    for (const Layout::App& app : layout.apps()) {
        sizes.push_back(std::to_string(app.size));
        firsts.push_back(std::to_string(app.first));
    }
    return {{"OMPI_APP_SIZES", join(sizes, " ")}, {"OMPI_FIRST_RANKS", join(firsts, " ")}};
}

}  // namespace pmix_custom::open_mpi
