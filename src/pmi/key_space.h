// A world's one key-value space. A put is seen on its own node at once, and on all others after the next barrier.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/lifetime.h"
#include "pmi/local_barrier.h"
#include "pmi/store.h"

namespace pmix_custom::pmi {

class KeySpace {
public:
    KeySpace(Node& node, Members members);

    void put(const request::Put& entry, const Reply& reply);
    void get(const std::string& key, const Reply& reply);
    void barrier(Rank rank, const Reply& reply);
    std::optional<LocalWait> local_wait() const { return barrier_.local_wait(); }

    // What the step says of itself. Null if there is no such attribute.
    const std::string* job_attribute(const std::string& key);

private:
    Result<> conclude(const Bytes& puts, const LocalBarrier::Waiting& waiting);
    void inherit(const Result<Pairs>& preput);

    Node& node_;
    Members members_;
    Store store_;
    LocalBarrier barrier_;
    Pairs job_attributes_;  // made on first use
    bool may_inherit_;
    std::vector<std::pair<std::string, Reply>> awaiting_preput_;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::pmi
