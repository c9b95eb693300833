// Where each rank of a step runs, and which of the step's programs (apps) it is.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "job/ids.h"
#include "job/rank_set.h"

namespace pmix_custom {

// Run-length forms of a layout's parts, so that its size follows its irregularity and not its rank count.
// The values first, first + 1, ... (`values` of them), each `each` times in a row, and the whole `rounds` times over.
// Slurm's block, cyclic and plane distributions are one or two of these.
struct Run {
    uint32_t first = 0;
    uint32_t values = 0;
    uint32_t each = 0;
    uint32_t rounds = 0;

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.first, m.values, m.each, m.rounds); }
};

std::vector<Run> runs_of(const std::vector<uint32_t>& sequence);

// A sequence of 16-bit values, in whichever form is shorter.
struct PackedSequence {
    std::vector<Run> runs;
    std::vector<uint16_t> plain;

    static auto fields(auto& m) { return std::tie(m.runs, m.plain); }
};

PackedSequence pack(const std::vector<uint32_t>& sequence);
std::optional<std::vector<uint32_t>> unpack(const PackedSequence& packed, size_t max_length);

// `count` names that end in consecutive numbers, padded to `digits`. With no digits, just the prefix.
struct NameRun {
    std::string prefix;
    uint8_t digits = 0;
    uint32_t first = 0;
    uint32_t count = 0;

    static auto fields(auto& m) { return std::tie(m.prefix, m.digits, m.first, m.count); }
};

std::vector<NameRun> pack_names(const std::vector<std::string>& names);
std::optional<std::vector<std::string>> unpack_names(const std::vector<NameRun>& runs, size_t max_count);

struct EncodedLayout {
    std::vector<NameRun> node_names;
    PackedSequence node_of_rank;
    PackedSequence app_of_rank;

    static auto fields(auto& m) { return std::tie(m.node_names, m.node_of_rank, m.app_of_rank); }
};

// Where each rank of a step runs, and which of the step's programs (apps) it is.
class Layout {
public:
    struct App {
        Rank first = 0;
        uint32_t size = 0;
    };

    // Every node must have a rank. An empty `app_of_rank` means one app.
    static Result<Layout> make(std::vector<std::string> node_names, std::vector<NodeId> node_of_rank,
                               std::vector<uint32_t> app_of_rank = {});

    // The encoding takes a few dozen bytes for a regular distribution of any size; two bytes a rank at worst.
    Bytes encode() const;
    static Result<Layout> decode(const Bytes& encoded);

    uint32_t size() const { return static_cast<uint32_t>(node_of_rank_.size()); }
    uint32_t node_count() const { return static_cast<uint32_t>(node_names_.size()); }
    const std::vector<std::string>& node_names() const { return node_names_; }
    const std::vector<NodeId>& node_of_each_rank() const { return node_of_rank_; }
    const std::vector<App>& apps() const { return apps_; }

    const std::string& name_of(NodeId node) const { return node_names_.at(node); }
    std::optional<NodeId> find_node(std::string_view name) const;
    NodeId node_of(Rank rank) const { return node_of_rank_.at(rank); }
    uint32_t app_of(Rank rank) const { return app_of_rank_.empty() ? 0 : app_of_rank_.at(rank); }
    uint32_t rank_in_app(Rank rank) const { return rank_in_app_.empty() ? rank : rank_in_app_.at(rank); }
    uint32_t local_rank(Rank rank) const;

    // Both lists are in ascending order.
    std::span<const Rank> ranks_on(NodeId node) const;
    std::vector<NodeId> nodes_of(const RankSet& ranks) const;

    // "rank 2 on n3", or "ranks 2-3, 7 on n3, n4"; bounded however many there are.
    std::string describe(const RankSet& ranks) const;
    std::string describe(Rank rank) const;
    std::string describe_nodes(const std::vector<NodeId>& nodes) const;

private:
    Layout() = default;
    Result<> index_nodes();
    Result<> index_apps();

    std::vector<std::string> node_names_;
    std::vector<NodeId> node_of_rank_;
    std::vector<uint32_t> app_of_rank_;

    std::vector<Rank> ranks_by_node_;
    std::vector<uint32_t> node_start_;  // into ranks_by_node_, with one past the end
    std::vector<App> apps_;
    std::vector<uint32_t> rank_in_app_;
};

}  // namespace pmix_custom
