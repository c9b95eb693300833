// The stacks of a large step, merged on the way.
#include <numeric>

#include "collective/stack_tree.h"
#include "sim/world/frame_network.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

// Notes the largest frame, and loses those for one node.
struct Courier final : Timing {
    explicit Courier(Scheduler& its_scheduler) : scheduler(its_scheduler) {}

    void carry(NodeId /*from*/, NodeId to, const Frame& frame, Action sent, Action arrived) override {
        largest = std::max(largest, frame.payload.size());
        scheduler.at(scheduler.now(), std::move(sent));
        if (to != deaf) scheduler.at(scheduler.now() + 1ms, std::move(arrived));
    }

    Scheduler& scheduler;
    std::optional<NodeId> deaf;
    size_t largest = 0;
};

struct HungStep {
    static constexpr uint32_t nodes = 800;
    static constexpr uint32_t ranks_each = 125;

    static Layout make_layout() {
        std::vector<std::string> names(nodes);
        std::vector<NodeId> node_of_rank(size_t{nodes} * ranks_each);
        for (NodeId node = 0; node < nodes; ++node) names[node] = fmt::format("n{}", node);
        for (Rank rank = 0; rank < node_of_rank.size(); ++rank) node_of_rank[rank] = rank / ranks_each;
        return MUST(Layout::make(names, node_of_rank));
    }

    // Rank 77,777 is in MPI_Recv, and all others are in MPI_Allreduce.
    void gather_on(NodeId node, const control::GetStacks& request, PictureHandler done) {
        const auto sample = [this, node](const PictureHandler& sampled) {
            StackPicture own;
            for (const Rank rank : layout.ranks_on(node)) {
                const StackFrame call{rank == 77'777 ? "MPI_Recv" : "MPI_Allreduce", {}, "libmpi.so"};
                own.add({RankSet::of({rank}), {}, {call, {"main", "app.c:9", "app"}}, {}});
            }
            sampled(own);
        };
        gather_stacks(network.messenger(node), layout, request, sample, std::move(done));
    }

    StackPicture gather() {
        for (NodeId node = 0; node < nodes; ++node) {
            network.messenger(node).serve<control::GetStacks>(
                [this, node](PeerId, const auto& request, auto reply) { gather_on(node, request, reply); });
        }
        control::GetStacks all{std::vector<NodeId>(nodes - 1)};
        std::iota(all.below.begin(), all.below.end(), 1);
        StackPicture whole;
        gather_on(0, all, [&](const StackPicture& picture) { whole = picture; });
        scheduler.run_for(all.patience());
        return whole;
    }

    Scheduler scheduler;
    Courier courier{scheduler};
    Layout layout = make_layout();
    FrameNetwork network{scheduler, courier, layout, {}};
};

TEST(a_deadlock_of_100000_ranks_reads_in_six_lines) {
    HungStep step;
    const auto lines = step.gather().describe(step.layout, false);
    CHECK_EQ(lines.size(), 6);
    CHECK_EQ(lines[0], "  rank 77777 on n622");
    CHECK_CONTAINS(lines[1], "MPI_Recv");
    CHECK_CONTAINS(lines[3], "ranks 0-77776, 77778-99999 on n0, ");
    CHECK(step.courier.largest < 256);
}

TEST(a_silent_leaf_costs_the_picture_only_its_own_ranks) {
    HungStep step;
    step.courier.deaf = 2;
    CHECK_EQ(step.gather().ranks().size(), (HungStep::nodes - 1) * HungStep::ranks_each);
}

}  // namespace
}  // namespace pmix_custom::sim
