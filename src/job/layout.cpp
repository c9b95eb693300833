#include "job/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "base/wire.h"

namespace pmix_custom {
namespace {

constexpr size_t max_digits = 9;
constexpr size_t max_prefix_bytes = 255;

uint32_t repeats_at(const std::vector<uint32_t>& sequence, size_t start) {
    size_t end = start;
    while (end < sequence.size() && sequence[end] == sequence[start]) ++end;
    return static_cast<uint32_t>(end - start);
}

std::string name_in(const NameRun& run, uint32_t index) {
    if (run.digits == 0) return run.prefix;
    return fmt::format("{}{:0{}}", run.prefix, uint64_t{run.first} + index, unsigned{run.digits});
}

}  // namespace

std::vector<Run> runs_of(const std::vector<uint32_t>& sequence) {
    std::vector<Run> runs;
    for (size_t at = 0; at < sequence.size();) {
        Run run{sequence[at], 0, repeats_at(sequence, at), 1};
        while (at < sequence.size() && sequence[at] == run.first + run.values && repeats_at(sequence, at) == run.each) {
            ++run.values;
            at += run.each;
        }
        Run* last = runs.empty() ? nullptr : &runs.back();
        if (last != nullptr && last->first == run.first && last->values == run.values && last->each == run.each) {
            ++last->rounds;
        } else {
            runs.push_back(run);
        }
    }
    return runs;
}

PackedSequence pack(const std::vector<uint32_t>& sequence) {
    std::vector<Run> runs = runs_of(sequence);
    if (runs.size() * sizeof(Run) <= sequence.size() * sizeof(uint16_t)) return {std::move(runs), {}};
    return {{}, {sequence.begin(), sequence.end()}};
}

std::optional<std::vector<uint32_t>> unpack(const PackedSequence& packed, size_t max_length) {
    if (packed.plain.size() > max_length) return std::nullopt;
    std::vector<uint32_t> sequence(packed.plain.begin(), packed.plain.end());
    for (const Run& run : packed.runs) {
        const uint64_t round_length = uint64_t{run.values} * run.each;
        if (round_length == 0 || run.rounds > (max_length - sequence.size()) / round_length) return std::nullopt;
        for (uint32_t round = 0; round < run.rounds; ++round) {
            for (uint32_t i = 0; i < run.values; ++i) sequence.insert(sequence.end(), run.each, run.first + i);
        }
    }
    return sequence;
}

std::vector<NameRun> pack_names(const std::vector<std::string>& names) {
    std::vector<NameRun> runs;
    for (const std::string& name : names) {
        if (!runs.empty() && name_in(runs.back(), runs.back().count) == name) {
            ++runs.back().count;
            continue;
        }
        const size_t digits = std::min(name.size() - (name.find_last_not_of("0123456789") + 1), max_digits);
        const size_t stem = name.size() - digits;
        runs.push_back({name.substr(0, stem), static_cast<uint8_t>(digits),
                        parse_number<uint32_t>(std::string_view(name).substr(stem)).value_or(0), 1});
    }
    return runs;
}

std::optional<std::vector<std::string>> unpack_names(const std::vector<NameRun>& runs, size_t max_count) {
    std::vector<std::string> names;
    for (const NameRun& run : runs) {
        if (run.count > max_count - names.size() || run.digits > max_digits || run.prefix.size() > max_prefix_bytes) {
            return std::nullopt;
        }
        for (uint32_t i = 0; i < run.count; ++i) names.push_back(name_in(run, i));
    }
    return names;
}

Result<Layout> Layout::make(std::vector<std::string> node_names, std::vector<NodeId> node_of_rank,
                            std::vector<uint32_t> app_of_rank) {
    if (node_of_rank.empty() || node_of_rank.size() > max_ranks || node_names.size() > max_nodes) {
        return fail(Errc::malformed, "a step needs 1 to {} ranks on at most {} nodes, not {} on {}", max_ranks,
                    max_nodes, node_of_rank.size(), node_names.size());
    }
    Layout layout;
    layout.node_names_ = std::move(node_names);
    layout.node_of_rank_ = std::move(node_of_rank);
    layout.app_of_rank_ = std::move(app_of_rank);
    if (auto indexed = layout.index_nodes(); !indexed) return failure_of(indexed);
    if (auto indexed = layout.index_apps(); !indexed) return failure_of(indexed);
    return layout;
}

Result<> Layout::index_nodes() {
    node_start_.assign(node_count() + 1, 0);
    for (const NodeId node : node_of_rank_) {
        if (node >= node_count()) return fail(Errc::malformed, "a rank is on node {} of {}", node, node_count());
        ++node_start_[node + 1];
    }
    if (std::count(node_start_.begin() + 1, node_start_.end(), 0U) > 0) {
        return fail(Errc::malformed, "a node of the step has no rank");
    }
    std::partial_sum(node_start_.begin(), node_start_.end(), node_start_.begin());
    std::vector<uint32_t> next = node_start_;
    ranks_by_node_.resize(size());
    for (Rank rank = 0; rank < size(); ++rank) ranks_by_node_[next[node_of_rank_[rank]]++] = rank;
    return {};
}

Result<> Layout::index_apps() {
    if (app_of_rank_.empty()) {
        apps_ = {{0, size()}};
        return {};
    }
    if (app_of_rank_.size() != size()) return fail(Errc::malformed, "the apps do not cover the step's ranks");
    for (Rank rank = 0; rank < size(); ++rank) {
        const uint32_t number = app_of_rank_[rank];
        if (number > UINT16_MAX) return fail(Errc::malformed, "a step can't have {} apps", uint64_t{number} + 1);
        if (number >= apps_.size()) apps_.resize(number + 1);
        App& app = apps_[number];
        if (app.size == 0) app.first = rank;
        rank_in_app_.push_back(app.size++);
    }
    return {};
}

Bytes Layout::encode() const {
    return wire::encode(EncodedLayout{pack_names(node_names_), pack(node_of_rank_), pack(app_of_rank_)}).flatten();
}

Result<Layout> Layout::decode(const Bytes& encoded) {
    const auto packed = wire::decode<EncodedLayout>(encoded);
    if (!packed) return failure_of(packed);
    auto names = unpack_names(packed->node_names, max_nodes);
    auto nodes = unpack(packed->node_of_rank, max_ranks);
    auto apps = unpack(packed->app_of_rank, max_ranks);
    if (!names || !nodes || !apps) return fail(Errc::malformed, "malformed layout");
    return make(std::move(*names), std::move(*nodes), std::move(*apps));
}

std::optional<NodeId> Layout::find_node(std::string_view name) const {
    const auto found = std::find(node_names_.begin(), node_names_.end(), name);
    return found == node_names_.end() ? std::nullopt : std::optional(static_cast<NodeId>(found - node_names_.begin()));
}

uint32_t Layout::local_rank(Rank rank) const {
    const auto peers = ranks_on(node_of(rank));
    if (peers.back() - peers.front() == peers.size() - 1) return rank - peers.front();
    return static_cast<uint32_t>(std::lower_bound(peers.begin(), peers.end(), rank) - peers.begin());
}

std::span<const Rank> Layout::ranks_on(NodeId node) const {
    const uint32_t start = node_start_.at(node);
    return {ranks_by_node_.data() + start, node_start_.at(node + 1) - start};
}

std::vector<NodeId> Layout::nodes_of(const RankSet& ranks) const {
    std::vector<bool> used(node_count());
    for (const auto& range : ranks.ranges()) {
        for (Rank rank = range.first; rank <= range.last; ++rank) used[node_of(rank)] = true;
    }
    std::vector<NodeId> nodes;
    for (NodeId node = 0; node < node_count(); ++node) {
        if (used[node]) nodes.push_back(node);
    }
    return nodes;
}

std::string Layout::describe(const RankSet& ranks) const {
    if (ranks.empty()) return ranks.describe();
    return ranks.describe() + " on " + describe_nodes(nodes_of(ranks));
}

std::string Layout::describe(Rank rank) const {
    return fmt::format("rank {} on {}", rank, name_of(node_of(rank)));
}

std::string Layout::describe_nodes(const std::vector<NodeId>& nodes) const {
    constexpr size_t most_names = 8;
    std::vector<std::string> shown;
    for (size_t i = 0; i < std::min(nodes.size(), most_names); ++i) shown.push_back(name_of(nodes[i]));
    return list_some(shown, nodes.size());
}

}  // namespace pmix_custom
