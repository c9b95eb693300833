// A layout that decodes is consistent, and survives encoding.
#include "job/layout.h"

#include "base/wire.h"
#include "fuzz.h"

namespace pmix_custom {
namespace {

// A few bytes can rightly stand for millions of ranks, which would only slow the search.
bool stays_small(const Bytes& encoded) {
    constexpr size_t small = 500;
    const auto packed = wire::decode<EncodedLayout>(encoded);
    return packed && unpack_names(packed->node_names, small) && unpack(packed->node_of_rank, small) &&
           unpack(packed->app_of_rank, small);
}

void check_layout(const Layout& layout) {
    for (Rank rank = 0; rank < layout.size(); ++rank) {
        REQUIRE(layout.ranks_on(layout.node_of(rank))[layout.local_rank(rank)] == rank);
        REQUIRE(layout.rank_in_app(rank) < layout.apps().at(layout.app_of(rank)).size);
    }
    const Layout copy = Layout::decode(layout.encode()).value();
    REQUIRE(copy.node_names() == layout.node_names() && copy.node_of_each_rank() == layout.node_of_each_rank());
    for (Rank rank = 0; rank < layout.size(); ++rank) REQUIRE(copy.app_of(rank) == layout.app_of(rank));
}

}  // namespace

FUZZ(fuzz_layout) {
    const Bytes encoded{std::string(input)};
    if (stays_small(encoded)) {
        if (const auto decoded = Layout::decode(encoded)) check_layout(*decoded);
    }

    // The same input as names, and then a node for each rank.
    std::vector<std::string> names(fuzz::take_byte(input) % 4 + 1);
    for (std::string& name : names) name = fuzz::take(input, fuzz::take_byte(input) % 16);
    std::vector<NodeId> node_of_rank;
    while (!input.empty()) node_of_rank.push_back(fuzz::take_byte(input) % names.size());
    if (const auto made = Layout::make(names, node_of_rank)) check_layout(*made);
}

}  // namespace pmix_custom
