// Random steps, and ways to disturb them.
#pragma once

#include "sim/whole_step.h"
#include "support/check.h"

namespace pmix_custom::sim {

inline constexpr auto silence_limit = 20s;
inline constexpr auto kill_wait = 10s;
// With the pause before a dial and the dial itself, it stays below the limit.
inline constexpr auto longest_outage = 14s;

inline Round whole_fence(Random& random, const Layout& layout) {
    return Round::random(random, layout, {Activity::fence, RankSet::all(layout.size()), ""});
}

// With settings and weather, but no scripts yet.
inline WholeStep::Plan empty_plan(Random& random, const Layout& layout) {
    WholeStep::Plan plan{layout, MUST(resolve_settings({}, {})), {kill_wait.count()}, {}, {}, {}};
    plan.settings.silence_limit = silence_limit;
    plan.settings.tree_width = random.one_of({2, 3, 32});
    if (random.percent(20)) plan.settings.transport = TransportKind::relay;
    plan.weather = {random.one_of<Duration>({50us, 1ms}), random.one_of<Duration>({0us, 2ms}),
                    random.one_of<size_t>({1000, 1 << 20}), random.one_of<uint32_t>({0, 0, 10}),
                    plan.settings.link_timeout()};
    // Nodes mostly agree on that, but each has its own libpmix and its own count of ranks.
    const uint32_t keeping_percent = random.one_of({0, 80, 100, 100});
    for (NodeId node = 0; node < layout.node_count(); ++node)
        plan.takes_short_cut.push_back(random.percent(keeping_percent));
    if (random.percent(50)) plan.settings.store = StoreKind::ahead;
    if (random.percent(50)) plan.settings.max_described_ranks = 0;
    return plan;
}

// Every rank inits, joins its rounds, of which the first and the last are of the whole step, and finalizes.
inline WholeStep::Plan random_plan(Random& random, uint32_t fewest_nodes = 1) {
    Layout layout = random_layout(random, 7);
    while (layout.node_count() < fewest_nodes) layout = random_layout(random, 7);
    WholeStep::Plan plan = empty_plan(random, layout);
    plan.speaks_pmi = layout.size() > 1 && random.percent(25);
    plan.rounds = random_rounds(random, layout, plan.speaks_pmi ? 0 : random.between(0, 3));
    plan.rounds.insert(plan.rounds.begin(), whole_fence(random, layout));
    plan.rounds.push_back(whole_fence(random, layout));
    const auto pace = random.one_of<Duration>({0ms, 5ms, 300ms});
    for (Rank rank = 0; rank < layout.size(); ++rank) {
        Script& script = plan.scripts.emplace_back(Script{{Deed::Kind::work, random.up_to(pace)}, {Deed::Kind::init}});
        for (int32_t round = 0; round < std::ssize(plan.rounds); ++round) {
            if (!plan.rounds[round].id.ranks.contains(rank)) continue;
            script.push_back({Deed::Kind::work, random.up_to(pace)});
            script.push_back({Deed::Kind::join, {}, round});
        }
        script.push_back({Deed::Kind::finalize});
    }
    return plan;
}

// A step on its own clock, with ways to disturb it.
struct Scene {
    Scene(Random& dice, WholeStep::Plan plan) : random(dice), step(scheduler, dice, std::move(plan)) {}

    const Layout& layout() const { return step.plan().layout; }
    NodeId any_node() { return random.below(layout().node_count()); }

    void start_nodes(std::optional<NodeId> but = {}) {
        for (NodeId node = 0; node < layout().node_count(); ++node) {
            if (node != but) scheduler.after(random.up_to(20ms), [this, node] { step.start(node); });
        }
    }
    // Most fall in the first milliseconds, where most happens.
    Duration any_moment() { return random.up_to(random.one_of<Duration>({5ms, 50ms, 1s, 15s})); }
    void add_resets() {
        for (uint32_t left = random.one_of({0, 3, 20}); left > 0; --left) {
            scheduler.after(any_moment(), [this] { step.network().reset_any_connection(); });
        }
    }
    void add_outage(Duration from, Duration length, NodeId host) {
        scheduler.after(from, [=, this] { step.network().unplug(host); });
        scheduler.after(from + length, [=, this] { step.network().plug(host); });
    }
    void finish(Duration limit = 20min) {
        if (!step.run(limit)) FAIL("the step hangs, and srun has said {}", test::show(step.srun().lines));
    }
    const std::string& only_line() {
        if (step.srun().lines.size() != 1) FAIL("srun printed {}", test::show(step.srun().lines));
        return step.srun().lines.front();
    }
    void check_finished_well() {
        finish();
        for (const std::string& line : step.srun().lines) CHECK_CONTAINS(line, "The step goes on waiting");
        for (Rank rank = 0; rank < layout().size(); ++rank) CHECK_EQ(step.wait_status(rank), 0);
        CHECK(step.node_messages().empty() && step.records().empty() && step.srun().signals.empty());
        CHECK(step.exit_code().code == 0 && !step.exit_code().must_fail);
        size_t joins = 0;
        for (const Round& round : step.plan().rounds) joins += round.brought.size();
        CHECK_EQ(step.rounds_checked(), joins);
    }

    Scheduler scheduler;
    Random& random;
    WholeStep step;
};

}  // namespace pmix_custom::sim
