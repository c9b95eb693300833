#pragma once

#include <string>
#include <tuple>

#include "job/rank_set.h"

namespace pmix_custom {

// Names a series of collective rounds. Every participant joins them in the same order.
struct CollectiveId {
    enum class Kind : uint8_t { fence, connect, disconnect, group, pmi_barrier };

    Kind kind = Kind::fence;
    RankSet ranks;
    std::string label;  // tells apart series of one kind and set, such as two groups

    // "fence"
    const char* kind_name() const {
        switch (kind) {
            case Kind::fence:
                return "fence";
            case Kind::connect:
                return "connect";
            case Kind::disconnect:
                return "disconnect";
            case Kind::group:
                return "group operation";
            case Kind::pmi_barrier:
                return "PMI barrier";
        }
        return "collective";
    }

    auto operator<=>(const CollectiveId&) const = default;
    static auto fields(auto& m) { return std::tie(m.kind, m.ranks, m.label); }
};

}  // namespace pmix_custom
