#include "modex/kept_values.h"

#include "base/log.h"
#include "modex/known_keys.h"

namespace pmix_custom::modex {

void KeptValues::add_other_nodes(const std::vector<fence::Part>& parts) {
    const std::lock_guard lock(mutex_);
    overtaken_.clear();
    for (const fence::Part& part : parts) {
        if (part.node != step_.self && !part.data.empty()) nodes_[part.node].undecoded.push_back(part.data);
    }
}

void KeptValues::forget_other_nodes() {
    const std::lock_guard lock(mutex_);
    std::erase_if(nodes_, [this](const auto& node) { return node.first != step_.self; });
}

void KeptValues::overtake(const RankSet& ranks) {
    const std::lock_guard lock(mutex_);
    if (nodes_.empty()) return;
    overtaken_.resize(step_.layout.size());
    for (const auto& range : ranks.ranges())
        std::fill(overtaken_.begin() + range.first, overtaken_.begin() + range.last + 1, true);
}

void KeptValues::add_own_node(const std::vector<Values>& added) {
    const std::lock_guard lock(mutex_);
    append(step_.self, added);
}

void KeptValues::forget_own_node() {
    const std::lock_guard lock(mutex_);
    nodes_.erase(step_.self);
    for (auto& [rank, client] : clients_) client.sent.erase(step_.self);
}

void KeptValues::set_own_node_current(bool current) {
    const std::lock_guard lock(mutex_);
    own_node_is_current_ = current;
}

void KeptValues::on_new_program(Rank client) {
    const std::lock_guard lock(mutex_);
    clients_.erase(client);
    own_node_is_current_ = false;
}

bool KeptValues::has_sent_ahead(NodeId node) const {
    const std::lock_guard lock(mutex_);
    return sent_ahead_.contains(node);
}

// The wanted rank's parcel has all that the client lacks of it, as libpmix's would: the client may have other gets of
// that rank open, and one reply ends them all. So do the others, since a get that is optional never comes here.
std::vector<Parcel> KeptValues::answer(Rank client, std::optional<Rank> wanted, std::string_view key) {
    const std::lock_guard lock(mutex_);
    const bool names_rank = wanted.has_value();
    if (!wanted) wanted = find_owner(key);
    if (!wanted || *wanted >= step_.layout.size() || *wanted == client) return {};
    const bool is_local = step_.layout.node_of(*wanted) == step_.self;
    const auto place = is_local && !own_node_is_current_ ? std::nullopt : find(*wanted, key);
    if (!place) return {};

    Client& asker = clients_[client];
    if (names_rank) is_local ? asker.sweep.note_get_on_own_node(*wanted) : asker.sweep.note_get_elsewhere(*wanted);
    if (is_local && !asker.sweep.covers_own_node()) return {};
    const size_t from = std::min<size_t>(*place, sent_to(asker, *wanted));
    std::vector<Parcel> reply{pack(asker, *wanted, from)};
    const bool sweeps = is_local || asker.sweep.window() > 0;
    if (!names_rank || !sweeps || !may_all_go_ahead(*wanted, from)) return reply;

    size_t bytes = reply.front().packed.size();
    for (const Rank rank : ranks_to_follow(client, *wanted, asker.sweep)) {
        if (bytes >= max_bytes_ahead) break;
        const uint32_t sent = sent_to(asker, rank);
        if (!find(rank, key, sent) || !may_all_go_ahead(rank, sent)) continue;
        bytes += reply.emplace_back(pack(asker, rank, sent)).packed.size();
        sent_ahead_.insert(step_.layout.node_of(rank));
    }
    return reply;
}

std::optional<Bytes> KeptValues::data_of(Rank rank, std::string_view key) {
    const std::lock_guard lock(mutex_);
    if (step_.layout.node_of(rank) == step_.self || !find(rank, key)) return std::nullopt;
    Client nobody;
    return Bytes(pack(nobody, rank, 0).packed);
}

void KeptValues::append(NodeId node, const std::vector<Values>& added) {
    std::vector<Values>& ranks = nodes_[node].ranks;
    ranks.resize(step_.layout.ranks_on(node).size());
    for (size_t index = 0; index < std::min(ranks.size(), added.size()); ++index)
        ranks[index].insert(ranks[index].end(), added[index].begin(), added[index].end());
}

const Values& KeptValues::values_of(Rank rank) {
    static const Values none;
    const auto node = nodes_.find(step_.layout.node_of(rank));
    if (node == nodes_.end() || (!overtaken_.empty() && overtaken_[rank])) return none;
    for (const Bytes& part : node->second.undecoded)
        append(node->first, wire::decode<std::vector<Values>>(part).value_or(std::vector<Values>()));
    node->second.undecoded.clear();
    return node->second.ranks.at(step_.layout.local_rank(rank));
}

// From the end, since a get is mostly for a value of the last fence.
std::optional<size_t> KeptValues::find(Rank rank, std::string_view key, size_t from) {
    const Values& values = values_of(rank);
    if (key.empty()) return from < values.size() ? std::optional(from) : std::nullopt;
    for (size_t end = values.size(); end > from; --end) {
        if (values[end - 1].key() == key) return end - 1;
    }
    return std::nullopt;
}

bool KeptValues::may_all_go_ahead(Rank rank, size_t from) {
    const auto values = std::span(values_of(rank)).subspan(from);
    const auto unknown = std::ranges::find_if_not(
        values, [this](const Value& value) { return may_go_ahead(value.key(), step_.settings); });
    if (unknown != values.end() && !std::exchange(has_held_back_, true)) {
        log::debug("the key {} is sent one rank at a time; SLURM_PMIX_STORE=ahead is faster, if no key is put twice",
                   printable(unknown->key()));
    }
    return unknown == values.end();
}

std::optional<Rank> KeptValues::find_owner(std::string_view key) {
    for (Rank rank = 0; rank < step_.layout.size() && !key.empty(); ++rank) {
        if (step_.layout.node_of(rank) != step_.self && find(rank, key)) return rank;
    }
    return std::nullopt;
}

uint32_t& KeptValues::sent_to(Client& client, Rank rank) const {
    const NodeId node = step_.layout.node_of(rank);
    std::vector<uint32_t>& counts = client.sent[node];
    counts.resize(step_.layout.ranks_on(node).size());
    return counts[step_.layout.local_rank(rank)];
}

Parcel KeptValues::pack(Client& client, Rank rank, size_t from) {
    const Values& values = values_of(rank);
    Parcel parcel{rank, {}};
    for (size_t index = from; index < values.size(); ++index) parcel.packed += values[index].packed.view();
    sent_to(client, rank) = static_cast<uint32_t>(values.size());
    return parcel;
}

// In the order of the sweep, and never the client itself, since it may have put newer values.
std::vector<Rank> KeptValues::ranks_to_follow(Rank client, Rank wanted, const Sweep& sweep) const {
    const Layout& layout = step_.layout;
    const bool with_own_node = own_node_is_current_ && sweep.covers_own_node();
    std::vector<Rank> ranks;
    if (sweep.window() == 0 && layout.node_of(wanted) == step_.self) {
        ranks.assign(step_.local_ranks().begin(), step_.local_ranks().end());
        std::rotate(ranks.begin(), ranks.begin() + layout.local_rank(wanted), ranks.end());
    }
    for (uint32_t distance = 1, elsewhere = 0; distance < layout.size() && elsewhere < sweep.window(); ++distance) {
        const Rank rank = (wanted + (sweep.descends() ? layout.size() - distance : distance)) % layout.size();
        const bool is_local = layout.node_of(rank) == step_.self;
        elsewhere += is_local ? 0 : 1;
        if (!is_local || with_own_node) ranks.push_back(rank);
    }
    std::erase_if(ranks, [&](Rank rank) { return rank == client || rank == wanted; });
    return ranks;
}

}  // namespace pmix_custom::modex
