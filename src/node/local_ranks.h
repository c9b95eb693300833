// How far each rank of this node has come. The bridges and the task watcher write it; anyone may listen.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "io/loop.h"
#include "job/rank_set.h"
#include "job/rank_state.h"
#include "node/step.h"
#include "node/task_control.h"

namespace pmix_custom {

class LocalRanks {
public:
    using Listener = std::function<void(const RankState&)>;

    LocalRanks(Loop& loop, const Step& step, TaskControl& tasks);

    // Each ignores a rank that is not ours, or whose task has ended.
    void started(Rank rank, uint32_t pid);
    // `program` is the client's pid, or 0 if the kernel does not say. If a client under a shell dies or aborts, its
    // rank is as if it had never connected.
    void connected(Rank rank, uint32_t program);
    void finalized(Rank rank);
    // A client has gone without finalizing. The rank is `lost` in a moment, unless its task ends first.
    void client_lost(Rank rank);
    void ended(Rank rank, std::optional<int32_t> wait_status, std::optional<uint32_t> refused_uid = {});

    // Told of each change of stage, and of each end.
    void listen(Listener listener) { listeners_.push_back(std::move(listener)); }

    const RankState* find(Rank rank) const;
    std::vector<RankState> all() const;
    // The members of `ranks` that are on this node and pass `test`.
    RankSet select(const RankSet& ranks, const std::function<bool(const RankState&)>& test) const;
    // The pid of the rank's client while that is connected, if the kernel has said. Otherwise 0.
    uint32_t program_of(Rank rank) const { return ranks_.at(rank).clients > 0 ? ranks_.at(rank).program : 0; }
    bool in_use() const { return in_use_; }
    bool all_finished() const { return unfinished_ == 0; }
    bool is_under_shell(Rank rank) const { return find(rank) != nullptr && ranks_.at(rank).under_shell; }
    bool any_under_shell() const;

private:
    struct Entry {
        RankState state;
        uint32_t clients = 0;  // a program may run another, which then claims the same rank
        uint32_t program = 0;
        bool is_wrapped = false;  // its latest client is known not to be the task itself
        bool under_shell = false;
        std::unique_ptr<Timer> loss_timer;
    };

    Entry* running(Rank rank);
    void watch_program(Entry& entry, uint32_t pid);
    void mark_lost(const Entry& entry, RankState& state) const;
    void change(Entry& entry, const std::function<void(RankState&)>& edit);

    Loop& loop_;
    const Step& step_;
    TaskControl& tasks_;
    std::map<Rank, Entry> ranks_;
    std::vector<Listener> listeners_;
    size_t unfinished_;
    bool in_use_ = false;
};

}  // namespace pmix_custom
