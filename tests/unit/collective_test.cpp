// The collectives alone, with frames in any order that links allow.
#include <numeric>
#include <set>

#include "sim/world/frame_network.h"
#include "sim/world/heap.h"
#include "sim/world/workload.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

using Nodes = std::vector<NodeId>;

// Delays that span orders of magnitude let any frame overtake many of other pairs.
class Shuffle final : public sim::Timing {
public:
    Shuffle(sim::Scheduler& scheduler, sim::Random& random) : scheduler_(scheduler), random_(random) {}

    Duration delay() { return random_.up_to(random_.one_of<Duration>({1us, 100us, 10ms})); }
    void carry(NodeId /*from*/, NodeId /*to*/, const Frame& frame, Action sent, Action arrived) override {
        ++frames.at(frame.type);
        scheduler_.after(delay(), std::move(sent));
        scheduler_.after(delay(), std::move(arrived));
    }

    std::array<size_t, 32> frames{};  // by type

private:
    sim::Scheduler& scheduler_;
    sim::Random& random_;
};

struct Job {
    Job(uint64_t seed, Layout shape, const collective::Tuning& tuning)
        : random(seed), layout(std::move(shape)), network(scheduler, shuffle, layout, tuning) {}

    CollectiveId world() const { return {Activity::fence, RankSet::all(layout.size()), ""}; }
    size_t frames_of(MessageType type) const { return shuffle.frames.at(static_cast<size_t>(type)); }

    void join(NodeId node, size_t bytes) {
        network.collectives(node).join(world(), Bytes(std::string(bytes, 'x')),
                                       [this, node](const Result<Rope>& r) { CHECK(results.emplace(node, r).second); });
        scheduler.run();
    }

    // Every node joins its rounds in order and at its own pace, whether or not the earlier ones have ended.
    void play(const std::vector<sim::Round>& rounds) {
        std::vector<std::multimap<NodeId, Bytes>> got(rounds.size());
        std::vector<TimePoint> ready(layout.node_count(), scheduler.now());
        for (size_t index = 0; index < rounds.size(); ++index) {
            for (const auto& entry : rounds[index].brought) {
                const NodeId node = entry.first;
                scheduler.at(ready[node] += shuffle.delay(), [&, index, node] {
                    network.collectives(node).join(rounds[index].id, rounds[index].brought.at(node),
                                                   [&, index, node](const Result<Rope>& result) {
                                                       got[index].emplace(node, MUST(result).flatten());
                                                   });
                });
                if (random.percent(30)) {
                    scheduler.at(ready[node] + shuffle.delay(), [this, node] { network.collectives(node).probe({}); });
                }
            }
        }
        scheduler.run();
        for (size_t index = 0; index < rounds.size(); ++index) {
            for (const auto& entry : rounds[index].brought) CHECK_EQ(got[index].count(entry.first), 1);
            CHECK(rounds[index].is_result(got[index].begin()->second.view()));
            for (const auto& entry : got[index]) CHECK(entry.second == got[index].begin()->second);
        }
        for (NodeId node = 0; node < layout.node_count(); ++node)
            CHECK(network.collectives(node).open_rounds().empty());
    }

    sim::Scheduler scheduler;
    sim::Random random;
    Shuffle shuffle{scheduler, random};
    Layout layout;
    sim::FrameNetwork network;
    std::map<NodeId, Result<Rope>> results;  // of join()
};

// Returns the tree's depth.
size_t check_spans(const Nodes& nodes, uint32_t width, Family Trees::*tree, size_t most_children) {
    std::vector<std::pair<NodeId, size_t>> reached = {{nodes.front(), 0}};
    CHECK(!(MUST(Trees::around(nodes.front(), nodes, width)).*tree).parent);
    for (size_t i = 0; i < reached.size() && i < nodes.size(); ++i) {
        const auto [node, depth] = reached[i];
        const Family family = MUST(Trees::around(node, nodes, width)).*tree;
        CHECK_LE(family.children.size(), most_children);
        for (const NodeId child : family.children) {
            CHECK_EQ((MUST(Trees::around(child, nodes, width)).*tree).parent, node);
            reached.emplace_back(child, depth + 1);
        }
    }
    CHECK_EQ(reached.size(), nodes.size());
    return reached.back().second;
}

TEST(both_trees_span_just_the_nodes_that_take_part) {
    for (Nodes nodes = {3}; nodes.size() < 70; nodes.push_back(nodes.back() + 2)) {
        CHECK(!Trees::around(4, nodes, 2));
        for (const uint32_t width : {2, 3, 8, 32}) {
            test::set_context(fmt::format("{} nodes, width {}", nodes.size(), width));
            size_t least_depth = 0;
            for (size_t level = 1, room = 1; room < nodes.size(); room += (level *= width)) ++least_depth;
            CHECK_EQ(check_spans(nodes, width, &Trees::wide, width), least_depth);
            check_spans(nodes, width, &Trees::narrow, 2);
        }
    }
}

TEST(a_tree_is_no_wider_than_its_depth_needs) {
    Nodes nodes(64);
    std::iota(nodes.begin(), nodes.end(), 0);
    CHECK_EQ(MUST(Trees::around(0, nodes, 32)).wide.children.size(), 8);
}

TEST(random_rounds_of_random_subsets_agree) {
    for (uint64_t seed = 1; seed <= 300; ++seed) {
        test::set_context(fmt::format("seed {}", seed));
        sim::Random random(seed);
        const collective::Tuning tuning = sim::random_tuning(random);
        Job job(seed, sim::random_layout(random, 40), tuning);
        job.play(sim::random_rounds(random, job.layout, 8));
    }
}

LARGE_TEST(no_state_is_left_by_10000_rounds_or_1000_subsets) {
    Job job(1, sim::block_layout(5, 8), {2, 1 << 20, 100, 300, 400});
    const size_t allocations = sim::live_allocations();
    const size_t bytes = sim::live_bytes();
    for (int i = 0; i < 10'000; ++i) job.play({sim::Round::random(job.random, job.layout, job.world())});
    for (std::set<RankSet> subsets; subsets.size() < 1000;) {
        const RankSet& ranks = *subsets.insert(sim::random_subset(job.random, job.layout)).first;
        job.play({sim::Round::random(job.random, job.layout, {Activity::fence, ranks, ""})});
    }
    CHECK_EQ(sim::live_allocations(), allocations);
    CHECK_EQ(sim::live_bytes(), bytes);
    CHECK(job.frames_of(MessageType::offer) > 0 && job.frames_of(MessageType::piece) > 0);
}

TEST(a_barrier_costs_two_frames_a_node) {
    Job job(1, sim::block_layout(50, 1), {.width = 4});
    for (NodeId node = 0; node < 50; ++node) job.join(node, 0);
    CHECK_EQ(job.results.size(), 50);
    CHECK_EQ(std::accumulate(job.shuffle.frames.begin(), job.shuffle.frames.end(), size_t{0}), 2 * 49);
}

TEST(a_large_contribution_waits_until_its_parent_is_in_the_round) {
    Job job(1, sim::block_layout(2, 1), {.eager_bytes = 100});
    job.join(1, 101);
    CHECK_EQ(job.frames_of(MessageType::contribution), 0);
    job.join(0, 0);
    CHECK_EQ(MUST(job.results.at(1)).size(), 101);
}

TEST(any_waiter_can_say_who_is_missing) {
    Job job(1, sim::block_layout(7, 1), {.width = 2});
    for (const NodeId node : {0, 1, 2, 3, 4, 5}) job.join(node, 1);
    const auto open_at = [&](NodeId node) { return job.network.collectives(node).open_rounds(); };
    CHECK_EQ(open_at(0).at(0).awaited, Nodes{2});
    CHECK_EQ(open_at(2).at(0).awaited, Nodes{6});
    CHECK_EQ(open_at(3).at(0).awaited, Nodes{1});

    job.network.collectives(2).probe(1h);
    job.scheduler.run();
    CHECK(open_at(6).empty());
    job.network.collectives(2).probe({});
    job.scheduler.run();
    CHECK(!open_at(6).at(0).joined);
}

TEST(a_result_over_the_limit_is_refused_on_every_node) {
    for (const uint32_t eager_bytes : {0, 1000}) {
        for (const uint32_t max_bytes : {69, 70}) {
            Job job(1, sim::block_layout(7, 1), {2, max_bytes, eager_bytes});
            for (NodeId node = 0; node < 7; ++node) job.join(node, 10);
            for (NodeId node = 0; node < 7; ++node) {
                const Result<Rope>& result = job.results.at(node);
                CHECK_EQ(result ? "" : result.error().message,
                         max_bytes == 70 ? ""
                                         : "a fence of ranks 0-6 carries at least 70 bytes, and PMIxMaxFenceBytes is "
                                           "69. Put less data, or have the site raise that setting in mpi.conf");
            }
        }
    }
}

TEST(a_broken_series_fails_those_who_wait_and_those_who_come_later) {
    Job job(1, sim::block_layout(7, 1), {.width = 2, .max_bytes = 100'000});
    job.join(3, 1);
    job.join(6, 100'001);
    job.join(4, 1);
    for (const NodeId node : {3, 4}) {
        CHECK_EQ(ERROR_OF(job.results.at(node)).message,
                 "a fence of ranks 0-6 carries at least 100001 bytes, and PMIxMaxFenceBytes is 100000. Put less data, "
                 "or have the site raise that setting in mpi.conf");
    }
    job.play({sim::Round::random(job.random, job.layout, {Activity::fence, RankSet::all(6), ""})});
}

TEST(a_collective_that_is_not_ours_is_refused) {
    Job job(1, sim::block_layout(2, 1), {});
    int refusals = 0;
    for (const RankSet& ranks : {RankSet(), RankSet::of({1}), RankSet::of({0, 2})}) {
        job.network.collectives(0).join({{}, ranks, ""}, {}, [&](const Result<Rope>& r) { refusals += r ? 0 : 1; });
    }
    CHECK_EQ(refusals, 0);
    job.scheduler.run();
    CHECK_EQ(refusals, 3);
}

TEST(a_message_out_of_turn_costs_the_link_and_opens_no_round) {
    const auto check_dropped = [](auto message) {
        Job job(1, sim::block_layout(7, 1), {.width = 2});
        message.id = job.world();
        job.network.messenger(6).tell(PeerId{1}, message);  // its neighbour in neither tree
        job.scheduler.run();
        CHECK_CONTAINS(MUST(job.network.messenger(1).end_of(PeerId{6})).message, "out of turn");
        CHECK(job.network.collectives(1).open_rounds().empty());
    };
    check_dropped(collective::Offer{});
    check_dropped(collective::Ready{});
    check_dropped(collective::Contribution{});
    check_dropped(collective::Outcome{});
    check_dropped(collective::Piece{});
    check_dropped(collective::Probe{});
}

}  // namespace
}  // namespace pmix_custom
