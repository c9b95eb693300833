// One node's part in all the collectives of a step. It has no sockets and no timers: its owner decides when a wait has
// gone on too long.
#pragma once

#include <map>

#include "collective/round_queue.h"
#include "job/layout.h"

namespace pmix_custom {

class Collectives {
public:
    using OpenRound = collective::OpenRound;
    using MemberGoneHandler = decltype(collective::Context::on_member_gone);

    Collectives(Loop& loop, const Clock& clock, Messenger& peers, const Layout& layout, NodeId self,
                collective::Tuning tuning);

    // Brings this node's data to the next round of `id`. Every node gets the same result: all the nodes' data, end to
    // end, in an order of the root's choosing. No node's data straddles two of its parts. `done` runs from the loop.
    // After an error all later rounds fail too.
    void join(const CollectiveId& id, const Bytes& data, Callback<Rope> done);

    // Whether `id` is a fence or a PMI barrier of all the step's ranks, and how many such rounds this node has joined.
    bool is_of_world(const CollectiveId& id) const;
    uint64_t world_rounds_joined(Activity kind) const {
        return kind == Activity::fence ? world_fences_joined_ : world_barriers_joined_;
    }

    // Told of a node that has gone while it owed us something, which is the first cause of that collective's failure.
    void on_member_gone(MemberGoneHandler handler) { context_.on_member_gone = std::move(handler); }

    // Including rounds that only other nodes have joined so far.
    std::vector<OpenRound> open_rounds() const;

    // Makes rounds that have been open for `age` known to the neighbours that hold them up. Call it now and then.
    void probe(Duration age);

    // Connects to our parent in a collective of the whole step.
    void warm_up();

private:
    template <class Message>
    void route();

    template <class Step>
    Result<> with_queue(const CollectiveId& id, Step step);

    std::optional<Trees> trees_for(const RankSet& ranks) const;

    collective::Context context_;
    const Layout& layout_;
    NodeId self_;
    RankSet world_;
    std::optional<Trees> world_trees_;
    uint64_t world_fences_joined_ = 0;
    uint64_t world_barriers_joined_ = 0;
    std::map<CollectiveId, collective::RoundQueue> queues_;
};

}  // namespace pmix_custom
