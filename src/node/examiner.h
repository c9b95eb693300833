// Finds what on this node explains one rank's death. A memory kill is tied to the ranks that are dying when the count
// of kills is seen to rise, so an earlier kill explains no later death.
#pragma once

#include <set>

#include "node/local_ranks.h"

namespace pmix_custom {

class Examiner {
public:
    Examiner(Loop& loop, const LocalRanks& local_ranks, TaskControl& tasks);

    // For a rank that has just died or aborted.
    control::Findings examine(const RankState& rank);
    // The rank has gone on in good order.
    void clear(Rank rank) { suspects_.erase(rank); }

private:
    // False if the node keeps no count.
    bool look(std::optional<Rank> just_died);

    const Clock& clock_;
    const LocalRanks& local_ranks_;
    TaskControl& tasks_;
    std::optional<control::MemoryKill> last_kill_;
    TimePoint explains_others_until_;
    std::set<Rank> suspects_;
    uint64_t unclaimed_kills_ = 0;  // each has one victim
    std::unique_ptr<Timer> timer_;
};

}  // namespace pmix_custom
