// The things for which a rank can wait.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "job/rank_set.h"

namespace pmix_custom {

// The numbers travel between nodes. The first five are collectives.
enum class Activity : uint8_t {
    fence,
    connect,
    disconnect,
    group,
    pmi_barrier,
    get,
    node_attribute,
    launch,
    spawn,
    lookup,
    request
};

// What a collective of the whole step is to an MPI program, going by its place among them.
enum class MpiCall : uint8_t { unknown, init, finalize };

// The word for it in a message, such as "fence".
constexpr const char* name_of(Activity activity) {
    switch (activity) {
        case Activity::fence:
            return "fence";
        case Activity::connect:
            return "connect";
        case Activity::disconnect:
            return "disconnect";
        case Activity::group:
            return "group operation";
        case Activity::pmi_barrier:
            return "PMI barrier";
        case Activity::get:
            return "get";
        case Activity::node_attribute:
            return "PMI get of a node attribute";
        case Activity::launch:
            return "launch";
        case Activity::spawn:
            return "spawn";
        case Activity::lookup:
            return "lookup";
        case Activity::request:
            return "request to srun";
    }
    return "wait";
}

// Names a series of collective rounds. Every participant joins them in the same order.
struct CollectiveId {
    Activity kind = Activity::fence;
    RankSet ranks;
    std::string label;  // tells apart collectives of one kind and set, such as two groups

    auto operator<=>(const CollectiveId&) const = default;
    static auto fields(auto& m) { return std::tie(m.kind, m.ranks, m.label); }
};

}  // namespace pmix_custom
