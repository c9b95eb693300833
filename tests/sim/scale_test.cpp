// 10,000 nodes of 128 ranks, each with the real collectives, peer table, handshake and engine.
#include <algorithm>

#include "sim/collective_step.h"
#include "sim/huge_step.h"
#include "sim/seeds.h"
#include "sim/world/workload.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

constexpr uint32_t node_count = 10'000;

// With no jitter and no limit on bandwidth, time counts hops.
struct LargeStep {
    static constexpr Duration hop = Weather{}.latency;

    LargeStep() {
        for (NodeId node = 0; node < node_count; ++node) step.start(node);
        scheduler.run_for(100 * hop);
    }

    // Returns the time until the last node had the result.
    Duration complete(const Round& round) {
        const TimePoint start = scheduler.now();
        uint32_t completed = 0;
        for (const auto& [node, data] : round.brought) {
            step.collectives(node).join(round.id, data, [&](const Result<Rope>& outcome) {
                if (completed++ == 0) result = MUST(outcome).flatten();
                CHECK(MUST(outcome).flatten() == result);
            });
        }
        while (completed < node_count) CHECK(scheduler.step() && scheduler.now() < start + 1s);
        CHECK(round.is_result(result.view()));
        CHECK_EQ(step.verdict(), std::nullopt);
        return scheduler.now() - start;
    }

    Round round_of(size_t bytes_per_node) const {
        Round round{{Activity::fence, RankSet::all(layout.size()), ""}, {}};
        for (NodeId node = 0; node < node_count; ++node) {
            std::string data(bytes_per_node, static_cast<char>(node));
            if (!data.empty()) wire::store(data.data(), node);
            round.brought[node] = Bytes(std::move(data));
        }
        return round;
    }

    Scheduler scheduler;
    Random random{1};
    Layout layout = block_layout(node_count, 128);
    CollectiveStep step{scheduler, random, layout, {}};
    Bytes result;
};

LARGE_TEST(a_barrier_on_10000_nodes_takes_at_most_6_hops) {
    LargeStep large;
    const auto hops = large.complete(large.round_of(0)) / LargeStep::hop;
    fmt::print("A barrier on {} nodes took {} hops over {} connections.\n", node_count, hops,
               large.step.network().connections_made());
    CHECK_LE(hops, 6);
    CHECK_EQ(large.step.network().connections_made(), node_count - 1);
}

// Every node holds the result at once, so it is only just large enough to take the narrow tree.
LARGE_TEST(no_node_of_10000_sends_over_2_2_times_a_large_result) {
    LargeStep large;
    large.complete(large.round_of(std::max<size_t>(collective::Tuning{}.narrow_bytes / node_count + 1, 4)));
    uint64_t most_bytes = 0;
    for (NodeId node = 0; node < node_count; ++node) {
        most_bytes = std::max(most_bytes, large.step.network().sent_bytes(node));
    }
    const double ratio = static_cast<double>(most_bytes) / static_cast<double>(large.result.size());
    fmt::print("For a result of {} bytes the busiest node sent {:.2f} times as much.\n", large.result.size(), ratio);
    CHECK_LE(ratio, 2.2);
}

// SIM_HUGE_NODES=10000 plays the full size. Vectors double and signals spread at random, which the margin allows for.
LARGE_TEST(the_work_of_ending_a_step_is_linear_in_its_ranks) {
    constexpr uint64_t growth = 8;
    const auto nodes = static_cast<uint32_t>(number_from("SIM_HUGE_NODES", 256));
    for (const auto& [ending, name] : endings) {
        test::set_context(std::string(name));
        const Effort small = play_huge_step(ending, nodes / growth);
        const Effort large = play_huge_step(ending, nodes);
        CHECK_LE(large.looks, small.looks * growth * 5 / 4);
        CHECK_LE(large.allocated_bytes, small.allocated_bytes * growth * 3 / 2);
        CHECK_LE(large.sent_bytes, small.sent_bytes * growth * 5 / 4);
        CHECK_LE(large.messages, 3 * nodes);
    }
}

TEST(a_collective_with_a_name_too_long_for_an_urgent_frame_can_break) {
    Scheduler scheduler;
    Random random(1);
    const Layout layout = block_layout(2, 20'000);
    CollectiveStep::Options options;
    options.tuning.max_bytes = 1 << 20;
    CollectiveStep step(scheduler, random, layout, options);
    std::vector<Rank> even_ranks;
    for (Rank rank = 0; rank < layout.size(); rank += 2) even_ranks.push_back(rank);
    const CollectiveId id{Activity::fence, RankSet::of(even_ranks), ""};

    std::optional<Error> error;
    step.start(0);
    step.start(1);
    step.collectives(1).join(id, {}, [&](const Result<Rope>& result) { error = ERROR_OF(result); });
    step.collectives(0).join(id, Bytes(std::string(options.tuning.max_bytes + 1, 'x')), [](const auto&) {});
    scheduler.run_for(1min);
    CHECK_EQ(MUST(error).message, "a fence of " + id.ranks.describe() +
                                      " carries at least 1048577 bytes, and PMIxMaxFenceBytes is 1048576. Put less "
                                      "data, or have the site raise that setting in mpi.conf");
}

}  // namespace
}  // namespace pmix_custom::sim
