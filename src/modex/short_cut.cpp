#include "modex/short_cut.h"

#include <array>

namespace pmix_custom::modex {
namespace {

// A reply has at most as many ranks as its sweep has had so far. So a client that stops, or that uses only every other
// rank, has been sent at most four times what it used. The lengths are primes, so that gets with a longer stride don't
// keep hitting their ends.
uint32_t reply_length_after(uint32_t swept) {
    constexpr auto lengths = std::to_array<uint32_t>({1021, 509, 251, 113, 53, 29, 13, 7, 3, 2});
    const auto* fitting = std::ranges::find_if(lengths, [&](uint32_t length) { return length <= swept; });
    return fitting == lengths.end() ? 1 : *fitting;
}

}  // namespace

bool ShortCut::is_open() const {
    const std::lock_guard lock(mutex_);
    return is_open_;
}

bool ShortCut::has_values() const {
    const std::lock_guard lock(mutex_);
    return !nodes_.empty();
}

void ShortCut::close() {
    const std::lock_guard lock(mutex_);
    is_open_ = false;
    nodes_.erase(step_.self);
    clients_.clear();
}

void ShortCut::add_other_nodes(const std::vector<fence::Part>& parts) {
    const std::lock_guard lock(mutex_);
    is_left_to_libpmix_.clear();
    for (const fence::Part& part : parts) {
        const Bytes values = part.new_values.value_or(Bytes());
        if (part.node == step_.self || values.empty()) continue;
        // The values share their buffer with the blob, which must not stay as long as they do.
        nodes_[part.node].undecoded.push_back(part.blob ? Bytes(std::string(values.view())) : values);
    }
}

void ShortCut::add_own_node(const ByLocalRank& new_values) {
    const std::lock_guard lock(mutex_);
    if (is_open_) append(step_.self, new_values);
}

void ShortCut::leave_to_libpmix(const RankSet& ranks) {
    const std::lock_guard lock(mutex_);
    if (!is_open_ && ranks.size() == step_.layout.size()) nodes_.clear();
    if (nodes_.empty()) return;
    is_left_to_libpmix_.resize(step_.layout.size());
    for (const auto& range : ranks.ranges())
        std::fill(is_left_to_libpmix_.begin() + range.first, is_left_to_libpmix_.begin() + range.last + 1, true);
}

// Every rank in a reply brings all the values that the client lacks of it, as it would from libpmix: the client answers
// an optional get from what it has, and one reply ends all its open gets of that rank.
std::vector<PackedRank> ShortCut::answer(Rank client, Rank wanted, std::string_view key) {
    const std::lock_guard lock(mutex_);
    if (wanted >= step_.layout.size() || wanted == client) return {};
    // A rank of this node may have committed more since the fence, which only libpmix knows.
    if (is_local(wanted) && key.empty()) return {};
    const auto place = find(wanted, key);
    if (!place) return {};
    if (Client unknown; !is_open_) return {pack(unknown, wanted, 0)};

    Client& asker = clients_[client];
    if (is_local(wanted) && ++asker.own_node_gets < gets_before_own_node) return {};
    std::vector<PackedRank> reply{pack(asker, wanted, std::min<size_t>(*place, sent_to(asker, wanted)))};
    if (is_local(wanted)) {
        add_neighbours(client, reply);
    } else {
        add_sweep(asker, reply);
    }
    return reply;
}

std::optional<Rank> ShortCut::owner_of(std::string_view key) {
    const std::lock_guard lock(mutex_);
    for (Rank rank = 0; rank < step_.layout.size() && !nodes_.empty(); ++rank) {
        if (!is_local(rank) && find(rank, key)) return rank;
    }
    return std::nullopt;
}

std::optional<Bytes> ShortCut::values_with(Rank rank, std::string_view key) {
    const std::lock_guard lock(mutex_);
    if (rank >= step_.layout.size() || is_local(rank) || !find(rank, key)) return std::nullopt;
    Client unknown;
    return Bytes(pack(unknown, rank, 0).values);
}

void ShortCut::append(NodeId node, const ByLocalRank& new_values) {
    ByLocalRank& ranks = nodes_[node].by_local_rank;
    ranks.resize(step_.layout.ranks_on(node).size());
    for (size_t index = 0; index < std::min(ranks.size(), new_values.size()); ++index)
        ranks[index].insert(ranks[index].end(), new_values[index].begin(), new_values[index].end());
}

const fence::PackedValues& ShortCut::values_of(Rank rank) {
    static const fence::PackedValues none;
    const auto node = nodes_.find(step_.layout.node_of(rank));
    if (node == nodes_.end() || (!is_left_to_libpmix_.empty() && is_left_to_libpmix_[rank])) return none;
    for (const Bytes& part : std::exchange(node->second.undecoded, {}))
        append(node->first, wire::decode<ByLocalRank>(part).value_or(ByLocalRank()));
    return node->second.by_local_rank.at(step_.layout.local_rank(rank));
}

// The search starts at the end, since most gets are for a value of the last fence.
std::optional<size_t> ShortCut::find(Rank rank, std::string_view key) {
    const fence::PackedValues& values = values_of(rank);
    if (key.empty() && !values.empty()) return 0;
    for (size_t end = values.size(); end > 0; --end) {
        if (values[end - 1].key() == key) return end - 1;
    }
    return std::nullopt;
}

uint32_t& ShortCut::sent_to(Client& client, Rank rank) const {
    const NodeId node = step_.layout.node_of(rank);
    std::vector<uint32_t>& counts = client.sent[node];
    counts.resize(step_.layout.ranks_on(node).size());
    return counts[step_.layout.local_rank(rank)];
}

bool ShortCut::has_unsent(Client& client, Rank rank) {
    return sent_to(client, rank) < values_of(rank).size();
}

PackedRank ShortCut::pack(Client& client, Rank rank, size_t from) {
    const fence::PackedValues& values = values_of(rank);
    PackedRank packed{rank, {}};
    for (size_t index = from; index < values.size(); ++index) packed.values += values[index].bytes.view();
    sent_to(client, rank) = static_cast<uint32_t>(values.size());
    return packed;
}

void ShortCut::add_neighbours(Rank client, std::vector<PackedRank>& reply) {
    Client& asker = clients_[client];
    size_t bytes = reply.front().values.size();
    for (const Rank rank : step_.local_ranks()) {
        if (rank == client || bytes >= max_reply_bytes || !has_unsent(asker, rank)) continue;
        bytes += reply.emplace_back(pack(asker, rank, sent_to(asker, rank))).values.size();
    }
}

// We can't see the gets that a client answers from what it has. So a reply always leaves out a rank that would come
// next, and only a get of that very rank shows that the client has gone through the others.
void ShortCut::add_sweep(Client& client, std::vector<PackedRank>& reply) {
    Sweep& sweep = client.sweep;
    const Rank wanted = reply.front().rank;
    if (wanted != sweep.next) {
        const bool turns = sweep.length == 1 && wanted == remote_after(sweep.last, !sweep.descends);
        sweep.descends = turns != sweep.descends;
        sweep.length = turns ? 1 : 0;
    }

    std::vector<Rank> following;
    Rank rank = remote_after(wanted, sweep.descends);
    for (uint32_t left = reply_length_after(sweep.length); left > 0 && rank != wanted; --left) {
        if (has_unsent(client, rank)) following.push_back(rank);
        rank = remote_after(rank, sweep.descends);
    }
    auto next = following.begin();
    for (size_t bytes = reply.front().values.size(); following.end() - next > 1 && bytes < max_reply_bytes; ++next)
        bytes += reply.emplace_back(pack(client, *next, sent_to(client, *next))).values.size();

    sweep.next = following.empty() ? remote_after(wanted, sweep.descends) : *next;
    sweep.last = wanted;
    sweep.length = std::min<uint32_t>(sweep.length + reply.size(), step_.layout.size());
}

// The ranks form a ring, and `rank` is on another node, so there always is one.
Rank ShortCut::remote_after(Rank rank, bool descends) const {
    const uint32_t size = step_.layout.size();
    do {
        rank = (rank + (descends ? size - 1 : 1)) % size;
    } while (is_local(rank));
    return rank;
}

}  // namespace pmix_custom::modex
