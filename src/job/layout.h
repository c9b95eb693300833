// Where each rank of a step runs, and which of the step's programs (apps) it is.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"
#include "job/ids.h"
#include "job/rank_set.h"

namespace pmix_custom {

class Layout {
public:
    struct App {
        Rank first = 0;
        uint32_t size = 0;
    };

    // Every node must have a rank. An empty `app_of_rank` means one app.
    static Result<Layout> make(std::vector<std::string> node_names, std::vector<NodeId> node_of_rank,
                               std::vector<uint32_t> app_of_rank = {});

    // A few dozen bytes for a regular distribution of any size; two bytes a rank at worst.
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

    // Both in ascending order.
    std::span<const Rank> ranks_on(NodeId node) const;
    std::vector<NodeId> nodes_of(const RankSet& ranks) const;

    // "rank 2 on n3", or "ranks 2-3, 7 on n3, n4"; bounded however many there are.
    std::string describe(const RankSet& ranks) const;
    std::string describe(Rank rank) const { return describe(RankSet::of({rank})); }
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
