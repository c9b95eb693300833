#include "quirks/open_mpi.h"

#include <algorithm>

#include "base/text.h"
#include "base/wire.h"

namespace pmix_custom::open_mpi {
namespace {

// Bob Jenkins's.
uint32_t one_at_a_time_hash(std::string_view text) {
    uint32_t hash = 0;
    for (const char letter : text) {
        hash = (hash + static_cast<uint8_t>(letter)) * 1025U;
        hash ^= hash >> 6U;
    }
    hash *= 9U;
    return (hash ^ (hash >> 11U)) * 32769U;
}

}  // namespace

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
    // The other component reorders ranks by their nodes' ids, and hangs or exits if it can't get them all. No client
    // can in a large step, and one with libpmix 4 never can, whichever release the agent has.
    if (step.spans_nodes) defaults["OMPI_MCA_topo"] = "basic";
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

// A port is "JOB.RANK:RANDOM". In releases 3 and 4, JOB is a hash of the step's namespace without bit 15. In release 5
// its upper half is a folded hash of what precedes the '@', which all steps of a job share.
bool is_port_of_another_job(std::string_view key, StepId own) {
    const auto parts = split(key, ".:");
    const auto is_number = [](std::string_view part) { return parse_number<uint32_t>(part).has_value(); };
    if (parts.size() != 4 || parts[3] != "accept" || !std::all_of(parts.begin(), parts.end() - 1, is_number))
        return false;
    const uint32_t job = parse_number<uint32_t>(parts[0]).value_or(0);

    const std::string name = namespace_of(own);
    const uint32_t family = one_at_a_time_hash(std::string_view(name).substr(0, name.find('@')));
    if (job >> 16U == ((family >> 16U) ^ (family & 0xffffU))) return false;
    // More steps than Slurm's default allows a job may have started since this one.
    constexpr uint64_t later_steps = 65536;
    for (uint64_t step = 0; step <= own.step + later_steps; ++step) {
        const uint32_t hash = one_at_a_time_hash(namespace_of({own.job, static_cast<uint32_t>(step)}));
        if (((hash ^ job) & ~0x8000U) == 0) return false;
    }
    return true;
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
