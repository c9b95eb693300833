// Slurm's PMIX_Ring: each rank learns its place in a ring, and a value from each neighbour. The ring runs node by node,
// so only two values leave each node.
#pragma once

#include <map>

#include "pmi/local_barrier.h"

namespace pmix_custom::pmi {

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
