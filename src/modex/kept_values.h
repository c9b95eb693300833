// The values that fences have brought, kept in the agent, and what each client has been sent of them.
//
// libpmix answers a get with one rank's data, on its one thread, so a node's ranks queue for it by the square of their
// number. But a client stores as many ranks as it finds in a reply. So a client that sweeps is sent many at once, as
// far as known_keys.h allows.
//
// Values are only ever added. When one changes, its node is forgotten, and libpmix answers for it again.
// Any thread may call this: the loop fills it, and libpmix's thread answers from it.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "job/rank_set.h"
#include "modex/library.h"
#include "modex/sweep.h"
#include "node/step.h"

namespace pmix_custom::modex {

// Some values of one rank, packed end to end.
struct Parcel {
    Rank rank = 0;
    std::string packed;
};

class KeptValues {
public:
    static constexpr size_t max_bytes_ahead = size_t{1} << 20U;  // in one reply

    explicit KeptValues(const Step& step) : step_(step) {}

    // The parts of a fence of the whole step, in either form of values. Each is decoded when it is first needed.
    void add_other_nodes(const std::vector<fence::Part>& parts);
    void forget_other_nodes();
    // libpmix has been given newer data of these ranks, so it answers for them until the next such fence.
    void overtake(const RankSet& ranks);

    // libpmix has this node's values as they are now. Ours serve only sweeps, and only while they are `current`.
    void add_own_node(const std::vector<Values>& added);
    void forget_own_node();
    void set_own_node_current(bool current);

    void on_new_program(Rank client);
    // Whether a client was ever sent a value of that node without having asked for it.
    bool has_sent_ahead(NodeId node) const;

    // The reply to a client's get, or nothing if libpmix is to answer. With no `wanted` rank, any that has the key will
    // do. An empty key stands for all.
    std::vector<Parcel> answer(Rank client, std::optional<Rank> wanted, std::string_view key);
    // All values of a rank on another node, if they have the key.
    std::optional<Bytes> data_of(Rank rank, std::string_view key);

private:
    struct NodeValues {
        std::vector<Bytes> undecoded;
        std::vector<Values> ranks;
    };
    struct Client {
        Sweep sweep;
        std::map<NodeId, std::vector<uint32_t>> sent;  // how many of each rank's values
    };

    void append(NodeId node, const std::vector<Values>& added);
    const Values& values_of(Rank rank);
    std::optional<size_t> find(Rank rank, std::string_view key, size_t from = 0);
    bool may_all_go_ahead(Rank rank, size_t from);
    std::optional<Rank> find_owner(std::string_view key);
    uint32_t& sent_to(Client& client, Rank rank) const;
    Parcel pack(Client& client, Rank rank, size_t from);
    std::vector<Rank> ranks_to_follow(Rank client, Rank wanted, const Sweep& sweep) const;

    const Step& step_;
    mutable std::mutex mutex_;
    std::map<NodeId, NodeValues> nodes_;
    std::vector<bool> overtaken_;  // by rank; empty if none is
    bool own_node_is_current_ = false;
    std::map<Rank, Client> clients_;
    std::set<NodeId> sent_ahead_;
    bool has_held_back_ = false;  // which the log says once
};

}  // namespace pmix_custom::modex
