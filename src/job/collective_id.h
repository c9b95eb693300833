// Names a series of collective rounds. Every participant joins them in the same order.
#pragma once

#include <string>
#include <tuple>

#include "job/activity.h"
#include "job/rank_set.h"

namespace pmix_custom {

struct CollectiveId {
    Activity kind = Activity::fence;
    RankSet ranks;
    std::string label;  // tells apart collectives of one kind and set, such as two groups

    auto operator<=>(const CollectiveId&) const = default;
    static auto fields(auto& m) { return std::tie(m.kind, m.ranks, m.label); }
};

}  // namespace pmix_custom
