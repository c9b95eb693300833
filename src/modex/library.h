// All that the bridge's logic needs of libpmix. The agent has the real one, and the simulator a model of it.
// Every call returns at once, and its `done` runs from the loop.
#pragma once

#include <map>
#include <vector>

#include "io/loop.h"
#include "job/rank_set.h"
#include "protocol/fence.h"

namespace pmix_custom::modex {

// A rank puts each value for its own node, for the others, or for both.
enum class Readers : uint8_t { this_node, other_nodes };

class Library {
public:
    virtual ~Library() = default;

    // What each local rank has committed so far, by local rank.
    virtual void read_values(Readers readers, std::function<void(std::vector<fence::PackedValues>)> done) = 0;
    // A fence's blob of these local ranks, for when libpmix has handed the fence over without one.
    virtual void collect(const RankSet& ranks, Callback<Bytes> done) = 0;
    // Whether a blob has a value that was put with qualifiers.
    virtual bool has_qualified(const Bytes& blob) const = 0;

    // A local rank's data, in the form that answers a get on another node. It waits for the rank's first commit, for
    // ever if there is none.
    virtual void await_commit(Rank rank, Callback<Bytes> done) = 0;
    // Whether such data has a value for `key`.
    virtual bool holds_key(const Bytes& data, const std::string& key) const = 0;

    // `done` runs after the answers to all earlier calls that libpmix was able to answer.
    virtual void catch_up(Action done) = 0;

    // How many local ranks have come by now to a collective that libpmix has handed over. Nothing if that is unknown.
    virtual void count_arrivals(const void* collective, std::function<void(std::optional<size_t>)> done) = 0;

    // Tells libpmix of other steps of the job. `done` gets the size of each.
    virtual void learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done) = 0;
};

}  // namespace pmix_custom::modex
