// A collective of all ranks, as one node sees it: first its own ranks arrive, then it meets the other nodes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "node/node.h"
#include "pmi/members.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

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

}  // namespace pmix_custom::pmi
