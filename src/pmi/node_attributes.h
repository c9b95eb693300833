// PMI-2's key-value space of one node. It needs no barrier, since a get can wait for its put.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "node/node.h"
#include "pmi/members.h"
#include "pmi/session.h"
#include "pmi/store.h"

namespace pmix_custom::pmi {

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
