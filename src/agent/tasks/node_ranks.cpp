#include "agent/tasks/node_ranks.h"

#include "transport/local/local_transport.h"

namespace pmix_custom {

Result<NodeRanks> NodeRanks::claim(uint32_t job, size_t count) {
    NodeRanks ranks;
    // PMIx has 16 bits for a node rank.
    for (uint32_t number = 0; ranks.numbers_.size() < count && number < UINT16_MAX; ++number) {
        auto claim = claim_local_name(fmt::format("pmix_custom-node-rank.{}.{}.{}", geteuid(), job, number));
        if (!claim && claim.error().code == Errc::exists) continue;
        if (!claim) return failure_of(claim);
        ranks.numbers_.push_back(number);
        ranks.claims_.push_back(std::move(*claim));
    }
    if (ranks.numbers_.size() < count) return fail(Errc::too_large, "every node rank of the job is taken");
    return ranks;
}

}  // namespace pmix_custom
