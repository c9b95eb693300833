// PMI's key-value spaces.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/bytes.h"
#include "base/callbacks.h"
#include "base/result.h"
#include "node/node.h"
#include "pmi/collectives.h"
#include "pmi/session.h"

namespace pmix_custom::pmi {

// One node's copy of a key-value space.
class Store {
public:
    // An entry costs its key, its value and this, so that tiny ones can't take unbounded memory.
    static constexpr size_t entry_overhead = 64;

    explicit Store(size_t max_bytes) : max_bytes_(max_bytes) {}

    const std::string* find(const std::string& key) const;

    // Both replace an earlier value, and fail with `too_large` if the store is full. Only a put goes to other nodes.
    Result<> put(const std::string& key, const std::string& value);
    Result<> keep(const std::string& key, const std::string& value);

    // What has been put since the last call.
    Bytes take_pending_puts();

    // Keeps the pending puts of any number of stores, end to end.
    Result<> merge(const Bytes& puts);

private:
    size_t max_bytes_;
    size_t bytes_ = 0;
    std::unordered_map<std::string, std::string> entries_;
    std::unordered_set<std::string> pending_puts_;
};

// A world's one key-value space. A put is seen on its own node at once, and on all others after the next barrier.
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

// PMI-2's key-value space of one node, which needs no barrier, since a get can wait for its put.
class NodeAttributes {
public:
    NodeAttributes(Node& node, Members members)
        : node_(node), members_(members), store_(node.step.settings.max_fence_bytes) {}

    void put(const request::PutNodeAttribute& entry, const Reply& reply);
    void get(Rank rank, const request::GetNodeAttribute& wanted, const Reply& reply);
    std::vector<LocalWait> local_waits() const;

private:
    struct Awaited {
        uint64_t instance = 0;
        std::multimap<Rank, Reply> waiting;
    };

    std::optional<std::string> find(const std::string& key) const;

    Node& node_;
    Members members_;
    Store store_;
    std::map<std::string, Awaited> awaited_;
    uint64_t instances_ = 0;
};

}  // namespace pmix_custom::pmi
