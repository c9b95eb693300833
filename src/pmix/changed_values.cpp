#include "pmix/changed_values.h"

#include <bit>

#include "base/log.h"
#include "base/text.h"
#include "pmix/commits.h"

namespace pmix_custom::pmix {

// libpmix does not tell of a commit, and a look costs a call for each rank. So a program that only synchronises is
// looked at less and less often.
void ChangedValues::on_fence(bool collects) {
    if (told_ || (!collects && !std::has_single_bit(++quiet_barriers_))) return;
    for (const Rank rank : own_step().local_ranks()) {
        digest_values(rank, [this, rank](const std::map<std::string, size_t>& digests) { compare(rank, digests); });
    }
}

void ChangedValues::on_new_program(Rank rank) {
    for (auto& [key, value] : values_[rank]) value.is_last_programs = true;
}

void ChangedValues::compare(Rank rank, const std::map<std::string, size_t>& digests) {
    for (const auto& [key, digest] : digests) {
        const auto [known, is_new] = values_[rank].try_emplace(key, Value{digest});
        if (is_new) quiet_barriers_ = 0;
        if (known->second.digest == digest) continue;
        if (std::exchange(known->second, {digest}).is_last_programs || std::exchange(told_, true)) continue;
        log::info("rank {} has put the key {} anew", rank, printable(key));
        node().uplink.tell(control::Notice{
            "a rank has put a key anew, and ranks that have got its old value will go on getting that. Set "
            "SLURM_PMIX_STORE=shared, or use a new key for each value."});
    }
}

}  // namespace pmix_custom::pmix
