#include <algorithm>

#include "base/crypto.h"
#include "base/wire.h"
#include "job/layout.h"
#include "protocol/ticket.h"
#include "sim/world/random.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

using Numbers = std::vector<uint32_t>;
using Names = std::vector<std::string>;

Names numbered_names(uint32_t count) {
    Names names;
    for (uint32_t i = 1; i <= count; ++i) names.push_back("n" + std::to_string(i));
    return names;
}

// Block, cyclic and plane distributions differ only in how many ranks a node takes at a turn.
Layout dealt_layout(uint32_t nodes, uint32_t ranks, uint32_t at_a_turn) {
    Numbers node_of_rank;
    for (Rank rank = 0; rank < ranks; ++rank) node_of_rank.push_back(rank / at_a_turn % nodes);
    return MUST(Layout::make(numbered_names(nodes), node_of_rank));
}

Layout arbitrary_layout(sim::Random& random, uint32_t nodes, uint32_t ranks) {
    Numbers node_of_rank;
    for (Rank rank = 0; rank < ranks; ++rank) {
        node_of_rank.push_back(rank % nodes);
        std::swap(node_of_rank.back(), node_of_rank[random.below(rank + 1)]);
    }
    return MUST(Layout::make(numbered_names(nodes), node_of_rank));
}

size_t size_after_round_trip(const Layout& layout) {
    const Bytes encoded = layout.encode();
    const Layout copy = MUST(Layout::decode(encoded));
    CHECK_EQ(copy.node_names(), layout.node_names());
    CHECK_EQ(copy.node_of_each_rank(), layout.node_of_each_rank());
    return encoded.size();
}

TEST(a_layout_knows_where_each_rank_is) {
    const Layout layout =
        MUST(Layout::decode(MUST(Layout::make({"a", "b", "c"}, {2, 0, 2, 1, 0}, {0, 1, 0, 1, 1})).encode()));
    CHECK_EQ(Numbers(layout.ranks_on(0).begin(), layout.ranks_on(0).end()), Numbers{1, 4});
    CHECK_EQ(layout.local_rank(2), 1);
    CHECK_EQ(layout.local_rank(3), 0);
    CHECK_EQ(layout.app_of(3), 1);
    CHECK_EQ(layout.rank_in_app(4), 2);
    CHECK(layout.apps().size() == 2 && layout.apps()[1].first == 1 && layout.apps()[1].size == 3);
    CHECK_EQ(layout.nodes_of(RankSet::of({0, 1, 2})), Numbers{0, 2});
    CHECK_EQ(layout.describe(3), "rank 3 on b");
    CHECK_EQ(layout.describe(RankSet::of({0, 1, 4})), "ranks 0-1, 4 on a, c");
}

TEST(a_description_is_short_however_large_the_step) {
    CHECK_EQ(dealt_layout(100, 100, 1).describe(RankSet::all(100)),
             "ranks 0-99 on n1, n2, n3, n4, n5, n6, n7, n8 and 92 more");
    CHECK_EQ(RankSet::of({0, 2, 4, 6, 8, 10, 12, 14, 16, 17, 19}).describe(),
             "ranks 0, 2, 4, 6, 8, 10, 12, 14 and 3 more");
}

TEST(an_impossible_layout_is_refused) {
    CHECK_CONTAINS(ERROR_OF(Layout::make({"a"}, {})).message, "not 0 on 1");
    CHECK_CONTAINS(ERROR_OF(Layout::make({"a"}, {0, 1})).message, "on node 1 of 1");
    CHECK_CONTAINS(ERROR_OF(Layout::make({"a", "b"}, {1})).message, "has no rank");
    CHECK_CONTAINS(ERROR_OF(Layout::make({"a"}, {0, 0}, {0})).message, "do not cover");
    CHECK_CONTAINS(ERROR_OF(Layout::make({"a"}, {0}, {65536})).message, "65537 apps");
    const Bytes whole = dealt_layout(3, 30, 2).encode();
    for (size_t size = 0; size < whole.size(); ++size) CHECK(!Layout::decode(whole.slice(0, size)));
}

TEST(every_small_distribution_survives_encoding) {
    sim::Random random(1);
    for (uint32_t nodes = 1; nodes <= 6; ++nodes) {
        for (uint32_t at_a_turn = 1; at_a_turn <= 5; ++at_a_turn) {
            for (uint32_t ranks = (nodes - 1) * at_a_turn + 1; ranks <= 70; ++ranks) {
                test::set_context(fmt::format("{} ranks on {} nodes, {} at a turn", ranks, nodes, at_a_turn));
                CHECK_LE(size_after_round_trip(dealt_layout(nodes, ranks, at_a_turn)), 100);
                CHECK_LE(size_after_round_trip(arbitrary_layout(random, nodes, ranks)), 40 + 2 * ranks);
            }
        }
    }
}

LARGE_TEST(a_regular_layout_of_10000_by_128_takes_under_100_bytes) {
    for (const uint32_t at_a_turn : {128, 1, 4}) {
        CHECK_LE(size_after_round_trip(dealt_layout(10'000, 1'280'000 - 3, at_a_turn)), 100);
    }
}

LARGE_TEST(an_arbitrary_layout_of_10000_by_128_stays_out_of_the_environment) {
    sim::Random random(1);
    const Layout layout = arbitrary_layout(random, 10'000, 1'280'000);
    CHECK_LE(size_after_round_trip(layout), 2 * 1'280'000 + 100);

    Ticket ticket;
    Ticket::Details details;
    details.layout = layout.encode();
    ticket.set_details(details);
    CHECK_LE(ticket.to_text().size(), 256);
    CHECK(!MUST(ticket.details()).layout);
}

TEST(a_ticket_survives_the_environment) {
    Ticket ticket;
    ticket.step = {12, 3};
    ticket.port = 60001;
    ticket.secret = crypto::random_secret();
    Ticket::Details details;
    details.layout = Bytes("layout");
    details.universe_size = 64;
    ticket.set_details(details);
    const Ticket copy = MUST(Ticket::from_text(ticket.to_text()));
    CHECK(copy.step == ticket.step && copy.port == 60001 && copy.secret == ticket.secret);
    CHECK_EQ(MUST(copy.details()).layout, Bytes("layout"));
    CHECK_EQ(MUST(copy.details()).universe_size, 64);
    for (const std::string& bad : {std::string(), std::string("!"), ticket.to_text().substr(4)}) {
        CHECK_CONTAINS(ERROR_OF(Ticket::from_text(bad)).message, Ticket::variable);
    }
}

TEST(a_ticket_of_another_encoding_names_both_releases) {
    Ticket ticket;
    ticket.encoding = 3;
    ticket.release = "0.3\n";
    const Error error = ERROR_OF(MUST(Ticket::from_text(ticket.to_text())).details());
    CHECK_CONTAINS(error.message, "srun has pmix_custom 0.3\\n and");
    CHECK_CONTAINS(error.message, PACKAGE_VERSION);
}

TEST(releases_work_together_from_0_4_0_on) {
    for (const char* release : {PACKAGE_VERSION, "0.4.0", "0.10.2", "1.0.0"}) CHECK(can_work_with(release));
    for (const char* release : {"0.3.0", "0.1.0", "", "serve", "4"}) CHECK(!can_work_with(release));
}

TEST(odd_node_names_survive_encoding) {
    for (const Names& names : std::vector<Names>{
             {"n8", "n9", "n10", "n11"},
             {"n08", "n09", "n10", "n011", "n0", "n00"},
             {"r1c2n3.hpc.example", "r1c2n4.hpc.example", "r1c3n4", "10.0.0.9", "10.0.0.10"},
             {"7", "8", "", "node", "node", "{}1", "{}2"},
             {"x999999999", "x1000000000", "x4294967295", "x4294967296", "x00000000000000000001"},
         }) {
        CHECK_EQ(MUST(unpack_names(pack_names(names), names.size())), names);
    }
    CHECK_EQ(pack_names({"n8", "n9", "n10", "n11"}).size(), 1);
}

TEST(runs_cannot_expand_past_their_limit) {
    CHECK_EQ(MUST(unpack({{{5, 2, 2, 2}}, {}}, 8)), Numbers{5, 5, 6, 6, 5, 5, 6, 6});
    CHECK(!unpack({{{5, 2, 2, 2}}, {}}, 7));
    CHECK(!unpack({{{0, UINT32_MAX, UINT32_MAX, UINT32_MAX}}, {}}, max_ranks));
    CHECK(!unpack({{{0, 0, 1, UINT32_MAX}}, {}}, max_ranks));
    CHECK(!unpack_names({{"n", 1, 0, UINT32_MAX}}, max_nodes));
    CHECK(!unpack_names({{"n", 255, 0, 1}}, max_nodes));
}

TEST(a_rank_set_is_canonical) {
    const RankSet set = RankSet::of({7, 2, 1, 2, 0, 9, 8, 4});
    CHECK_EQ(set.describe(), "ranks 0-2, 4, 7-9");
    CHECK_EQ(set.expand(), Numbers{0, 1, 2, 4, 7, 8, 9});
    CHECK_EQ(set.size(), 7);
    for (Rank rank = 0; rank < 12; ++rank) CHECK_EQ(set.contains(rank), std::ranges::count(set.expand(), rank) == 1);
    CHECK(RankSet::of({2, 0, 1}) == RankSet::all(3));
    CHECK(RankSet::all(0).empty());
    CHECK_EQ(RankSet::of({UINT32_MAX, 0}).expand(), Numbers{0, UINT32_MAX});
}

TEST(a_rank_set_off_the_wire_is_judged) {
    const auto valid = [](const std::vector<RankSet::Range>& ranges) {
        return MUST(wire::decode<RankSet>(wire::encode(ranges))).valid_for(10);
    };
    CHECK(valid({{0, 2}, {4, 9}}));
    CHECK(!valid({{0, 2}, {3, 9}}));
    CHECK(!valid({{4, 5}, {0, 1}}));
    CHECK(!valid({{5, 4}}));
    CHECK(!valid({{0, 10}}));
}

TEST(a_namespace_names_one_step) {
    CHECK_EQ(namespace_of({42, 0}), "slurm.pmix.42@1");
    CHECK(step_of_namespace("slurm.pmix.42@1") == StepId{42, 0});
    for (const char* bad : {"", "slurm.pmix.42@0", "slurm.pmix.042@1", "slurm.pmix.42.1", "other.pmix.42@1"}) {
        CHECK(!step_of_namespace(bad));
    }
}

}  // namespace
}  // namespace pmix_custom
