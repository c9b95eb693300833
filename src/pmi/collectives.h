// PMI's collectives: the barrier and the ring.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "node/node.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

// Who takes part in one PMI job, which MPI calls a world.
enum class Members : uint8_t {
    whole_step,
    one_program,  // as rank 0 of 1
};

// A collective of all ranks, as one node sees it: first its own ranks arrive, then it meets the other nodes.
class LocalBarrier {
public:
    using Waiting = std::map<Rank, Reply>;

    // Gives this node's data, once its ranks are in.
    using Contribute = std::function<Bytes()>;

    // Takes every node's data, and answers the ranks unless it fails.
    using Conclude = std::function<Result<>(const Bytes&, const Waiting&)>;

    LocalBarrier(Node& node, Members members, std::string label, Contribute contribute, Conclude conclude);
    LocalBarrier(const LocalBarrier&) = delete;
    LocalBarrier& operator=(const LocalBarrier&) = delete;

    // False, with the request refused, if the rank is waiting here already.
    bool admit(Rank rank, const Reply& reply);

    // Moves on to the other nodes, if no local rank is missing.
    void proceed();

    std::optional<LocalWait> local_wait() const;

private:
    bool complete() const;
    void finish(const Result<Bytes>& all);

    Node& node_;
    Members members_;
    CollectiveId id_;
    Contribute contribute_;
    Conclude conclude_;
    Waiting waiting_;
    uint64_t round_ = 0;
    bool joined_ = false;
};

// Slurm's PMIX_Ring: each rank learns its place in a ring, and a value from each neighbour. The ring runs node by node,
// so only two values leave each node.
class Ring {
public:
    Ring(Node& node, Members members);

    void enter(Rank rank, const request::Ring& values, const Reply& reply);
    std::optional<LocalWait> local_wait() const { return barrier_.local_wait(); }

private:
    Bytes contribute() const;
    Result<> conclude(const Bytes& all, const LocalBarrier::Waiting& waiting);

    NodeId self_;
    std::map<Rank, request::Ring> values_;
    LocalBarrier barrier_;
};

}  // namespace pmix_custom::pmi
