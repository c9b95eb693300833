// How far each rank of this node has come. The bridges and the task watcher write it; anyone may listen.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "io/loop.h"
#include "job/rank_set.h"
#include "job/rank_state.h"

namespace pmix_custom {

class LocalRanks {
public:
    using Listener = std::function<void(const RankState&)>;

    LocalRanks(Loop& loop, std::span<const Rank> ranks);

    // Each ignores a rank that is not ours, or that has ended. A task may run one client after another.
    void started(Rank rank, uint32_t pid);
    void connected(Rank rank);
    void finalized(Rank rank);
    // Its client has gone. Unless it had finalized, or the task's own end follows in a moment, that is the rank's end.
    void client_lost(Rank rank);
    void ended(Rank rank, std::optional<int32_t> wait_status, std::optional<uint32_t> refused_uid = {});

    // Told of each change of stage, and of each end.
    void listen(Listener listener) { listeners_.push_back(std::move(listener)); }

    const RankState* find(Rank rank) const;
    std::vector<RankState> all() const;

    // Those of `ranks` that are on this node and pass `test`.
    RankSet select(const RankSet& ranks, const std::function<bool(const RankState&)>& test) const;

    bool in_use() const { return in_use_; }

private:
    void change(Rank rank, const std::function<void(RankState&)>& edit);

    Loop& loop_;
    std::map<Rank, RankState> ranks_;
    std::map<Rank, std::unique_ptr<Timer>> loss_timers_;
    std::vector<Listener> listeners_;
    bool in_use_ = false;
};

}  // namespace pmix_custom
