// What a node's simulated ranks call, through PMIx or through PMI. Each call's `done` runs when it would return.
#pragma once

#include <memory>

#include "node/node.h"
#include "sim/world/scheduler.h"
#include "sim/world/workload.h"

namespace pmix_custom::sim {

class Clients {
public:
    using Got = std::function<void(std::optional<std::string>)>;

    virtual ~Clients() = default;

    virtual void init(Rank rank, Action done) = 0;
    virtual void put(Rank rank, const std::string& key, const std::string& value, Action done) = 0;
    virtual void join(Rank rank, const Round& round, Action done) = 0;
    // An `immediate` get must find the value on the rank's own node.
    virtual void get(Rank rank, Rank owner, const std::string& key, bool immediate, Got done) = 0;
    virtual void finalize(Rank rank, Action done) = 0;
    virtual void abort(Rank rank, int code, Action done) = 0;
    // Its process has ended, and so its socket closes.
    virtual void vanish(Rank rank) = 0;

    bool are_wrapped = false;  // so no client is its task itself; for PMIx only
};

// The real logic of the PMIx bridge, behind a model of libpmix.
std::unique_ptr<Clients> pmix_clients(Node& node, SimLoop& loop, Random& random, bool takes_short_cut);
// The real PMI server, spoken to in PMI-1. Every round is its barrier.
std::unique_ptr<Clients> pmi_clients(Node& node, SimLoop& loop);

}  // namespace pmix_custom::sim
