// What the short cut sends a client, for the patterns of gets that programs have.
#include "modex/short_cut.h"

#include <set>

#include "support/check.h"

namespace pmix_custom {
namespace {

constexpr uint32_t per_node = 128;

// Rank 0 of a step, with the cache that libpmix's client keeps.
class Getter {
public:
    explicit Getter(uint32_t nodes) : step_(step_of(nodes)), short_cut_(step_, true) {}

    void fence(const std::string& key) {
        const auto size = static_cast<uint16_t>(key.size());
        const std::vector<fence::PackedValues> values(per_node, {{Bytes(key), 0, size}});
        std::vector<fence::Part> parts;
        for (NodeId node = 0; node < step_.layout.node_count(); ++node)
            parts.push_back({node, {}, wire::encode(values).flatten()});
        short_cut_.add_own_node(values);
        short_cut_.add_other_nodes(parts);
        key_ = key;
        cache_.clear();
    }

    void get(Rank rank) {
        asked += rank < per_node ? 0 : 1;
        if (cache_.contains(rank)) return;
        ++requests;
        for (const modex::PackedRank& one : short_cut_.answer(0, rank, key_)) {
            CHECK(one.values.ends_with(key_));
            CHECK(cache_.insert(one.rank).second);
            sent += one.rank < per_node ? 0 : 1;
        }
        CHECK(cache_.contains(rank) || rank < per_node);
        CHECK_LE(sent, 4 * asked);
    }

    modex::ShortCut& short_cut() { return short_cut_; }

    // The first two count only ranks of other nodes.
    uint32_t asked = 0;
    uint32_t sent = 0;
    uint32_t requests = 0;

private:
    static Step step_of(uint32_t nodes) {
        std::vector<std::string> names;
        std::vector<NodeId> homes;
        for (NodeId node = 0; node < nodes; ++node) {
            names.push_back(fmt::format("n{}", node));
            homes.insert(homes.end(), per_node, node);
        }
        return {{}, MUST(Layout::make(names, homes, std::vector<uint32_t>(homes.size()))), {}, 0, 0, {}, {}, {}};
    }

    Step step_;
    modex::ShortCut short_cut_;
    std::string key_;
    std::set<Rank> cache_;
};

TEST(a_client_that_gets_a_column_of_a_grid_is_sent_nothing_else) {
    Getter client(800);
    client.fence("a");
    for (Rank rank = 320; rank < 320 * 320; rank += 320) client.get(rank);
    CHECK_EQ(client.sent, 319);
}

TEST(a_client_that_gets_all_peers_needs_few_requests_in_either_direction) {
    for (const bool descends : {false, true}) {
        Getter client(32);
        client.fence("a");
        for (Rank rank = 1; rank < 4096; ++rank) client.get(descends ? 4096 - rank : rank);
        CHECK_EQ(client.sent, client.asked);
        CHECK_LE(client.requests, 20);
    }
}

TEST(a_later_round_goes_on_where_the_last_has_ended) {
    Getter client(2);
    for (const char* key : {"a", "b"}) {
        client.fence(key);
        client.requests = 0;
        for (Rank rank = 1; rank < 256; ++rank) client.get(rank);
    }
    // One for the client's own node, two for the other's 128 ranks, and one for the rank that each reply leaves out.
    CHECK_EQ(client.requests, 4);
}

TEST(rows_with_gaps_stay_within_four_times_what_was_asked) {
    for (const uint32_t row : {1, 2, 3, 4, 5, 6, 7, 11, 40, 41, 200}) {
        for (const uint32_t gap : {1, 2, 3, 4, 5, 7, 12, 100, 1000}) {
            test::set_context(fmt::format("rows of {}, {} apart", row, gap));
            Getter client(32);
            client.fence("a");
            for (Rank rank = per_node; rank < 4096; ++rank) {
                if (rank % (row + gap) < row) client.get(rank);
            }
        }
    }
}

TEST(a_sweep_of_long_ago_earns_later_gets_nothing) {
    Getter client(4);
    client.fence("a");
    for (Rank rank = 1; rank < 512; ++rank) client.get(rank);
    for (int round = 0; round < 50; ++round) {
        client.fence(fmt::format("b{}", round));
        client.get(per_node);
    }
}

TEST(once_closed_it_gives_one_rank_at_a_time_until_libpmix_has_them) {
    Getter client(2);
    client.fence("a");
    client.short_cut().close();
    for (Rank rank = per_node; rank < 256; ++rank) client.get(rank);
    CHECK_EQ(client.requests, 128);
    CHECK(client.short_cut().answer(0, 1, "a").empty());
    client.short_cut().leave_to_libpmix(RankSet::all(256));
    CHECK(!client.short_cut().has_values());
}

}  // namespace
}  // namespace pmix_custom
