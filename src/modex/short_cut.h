// The short cut: the agent keeps the values that fences have brought, and answers one get with many ranks' values.
//
// libpmix answers a get with one rank's data, on its one thread, so a node's ranks queue for it by the square of their
// number. A client stores every rank that it finds in a reply, and never asks again for a value that it has. So only
// values that can't change may be kept here, and Fences sees to that.
#pragma once

#include <map>
#include <mutex>

#include "job/rank_set.h"
#include "node/step.h"
#include "protocol/fence.h"

namespace pmix_custom::modex {

using ByLocalRank = std::vector<fence::PackedValues>;

// Some values of one rank, packed end to end.
struct PackedRank {
    Rank rank = 0;
    std::string values;
};

// Any thread may call this: the loop fills it, and libpmix's thread answers from it.
class ShortCut {
public:
    // A client that has asked for this many ranks of its own node is sent the others. A ring asks for two.
    static constexpr uint32_t gets_before_own_node = 3;
    static constexpr size_t max_reply_bytes = size_t{1} << 20U;

    ShortCut(const Step& step, bool is_open) : step_(step), is_open_(is_open) {}

    bool is_open() const;
    bool has_values() const;
    // No client is sent a further rank from now on. What libpmix has not been given stays, for one get at a time.
    void close();

    // The parts of a fence of the whole step. Each is decoded when it is first needed.
    void add_other_nodes(const std::vector<fence::Part>& parts);
    void add_own_node(const ByLocalRank& new_values);
    // libpmix has been given later data of these ranks, so it answers for them until the next add_other_nodes().
    void leave_to_libpmix(const RankSet& ranks);

    // The reply to a client's get, or nothing if libpmix is to answer. An empty key stands for all.
    std::vector<PackedRank> answer(Rank client, Rank wanted, std::string_view key);
    // The first rank of another node that has the key.
    std::optional<Rank> owner_of(std::string_view key);
    // All values of a rank on another node, if one has the key.
    std::optional<Bytes> values_with(Rank rank, std::string_view key);

private:
    struct NodeValues {
        std::vector<Bytes> undecoded;
        ByLocalRank by_local_rank;
    };

    // A client's way through the ranks of other nodes, one after another.
    struct Sweep {
        std::optional<Rank> next;  // the get that would continue it
        Rank last = 0;
        uint32_t length = 0;  // in ranks, whether asked for or sent along
        bool descends = false;
    };

    struct Client {
        uint32_t own_node_gets = 0;
        Sweep sweep;
        std::map<NodeId, std::vector<uint32_t>> sent;  // how many of each rank's values
    };

    bool is_local(Rank rank) const { return step_.layout.node_of(rank) == step_.self; }
    void append(NodeId node, const ByLocalRank& new_values);
    const fence::PackedValues& values_of(Rank rank);
    std::optional<size_t> find(Rank rank, std::string_view key);
    uint32_t& sent_to(Client& client, Rank rank) const;
    bool has_unsent(Client& client, Rank rank);
    PackedRank pack(Client& client, Rank rank, size_t from);
    void add_neighbours(Rank client, std::vector<PackedRank>& reply);
    void add_sweep(Client& client, std::vector<PackedRank>& reply);
    Rank remote_after(Rank rank, bool descends) const;

    const Step& step_;
    mutable std::mutex mutex_;
    bool is_open_;
    std::map<NodeId, NodeValues> nodes_;
    std::vector<bool> is_left_to_libpmix_;  // by rank; empty if none is
    std::map<Rank, Client> clients_;
};

}  // namespace pmix_custom::modex
