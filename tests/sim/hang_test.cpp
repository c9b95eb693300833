// The notice of a hang, and the stack of an abort. The samplers are played: a test says when each node's ranks move.
#include "sim/scene.h"
#include "sim/seeds.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

using Verdict = Stillness::Verdict;

// A step whose ranks work for an hour, and are held whenever no spell says otherwise.
struct Watched {
    struct Spell {
        NodeId node = 0;
        Duration from{};
        Duration until{};
        Verdict verdict = Verdict::moved;
    };
    struct Sampler {
        std::optional<Duration> since;
        Duration awaited{};
        TaskControl::StillnessHandler waiter;
    };

    static WholeStep::Plan plan_of(Random& random, const Layout& layout) {
        WholeStep::Plan plan = empty_plan(random, layout);
        plan.settings.stacks = true;
        plan.scripts.assign(layout.size(), {{Deed::Kind::work, 1h}});
        return plan;
    }

    Watched(Random& random, const Layout& layout)
        : scene(random, plan_of(random, layout)), samplers(layout.node_count()), odd(random.below(layout.size())) {
        scene.step.watch_ranks = [this](NodeId node, Duration time, TaskControl::StillnessHandler done) {
            ++requests;
            Sampler& sampler = samplers[node];
            if (const auto earlier = std::exchange(sampler.waiter, std::move(done))) earlier({});
            sampler.awaited = time;
            if (sampler.since) return;
            sampler.since = now() + scene.random.up_to(scene.random.one_of<Duration>({200ms, timing::sampling}));
            scene.scheduler.at(TimePoint(*sampler.since + timing::check_holds), [this, node] { check(node); });
        };
        scene.start_nodes();
    }

    Duration now() const { return scene.scheduler.now().time_since_epoch(); }
    const std::vector<std::string>& lines() { return scene.step.srun().lines; }
    size_t count(std::string_view words) {
        return std::ranges::count_if(lines(), [&](const std::string& line) { return line.find(words) != line.npos; });
    }
    void run_until(Duration time) { scene.scheduler.run_for(time - now()); }

    // All nodes do that until about `until`, and one of them until exactly then.
    void all(Verdict verdict, Duration from, Duration until) {
        const NodeId last = scene.any_node();
        for (NodeId node = 0; node < samplers.size(); ++node)
            spells.push_back({node, from, node == last ? until : until - scene.random.up_to(5s), verdict});
    }

    void check(NodeId node) {
        Sampler& sampler = samplers[node];
        const auto spell = std::ranges::find_if(spells, [&](const Spell& one) {
            return one.node == node && one.from < now() && one.until > *sampler.since;
        });
        if (spell != spells.end()) {
            sampler.since.reset();
            if (sampler.waiter) std::exchange(sampler.waiter, {})({spell->verdict});
            return;
        }
        scene.scheduler.after(timing::check_holds, [this, node] { check(node); });
        if (!sampler.waiter || now() - *sampler.since < sampler.awaited) return;
        Stillness held{Verdict::held, {}, 0, static_cast<uint32_t>((now() - *sampler.since) / 1ms)};
        for (const Rank rank : scene.layout().ranks_on(node)) {
            Hold hold = rank == odd ? Hold{Hold::Kind::stopped} : others;
            hold.ranks = RankSet::of({rank});
            held.holds.add(hold);
        }
        std::exchange(sampler.waiter, {})(held);
    }

    Scene scene;
    std::vector<Sampler> samplers;
    std::vector<Spell> spells;
    Rank odd;
    Hold others{Hold::Kind::call, "MPI_Allreduce"};
    size_t requests = 0;
};

// Each seed plays several minutes, so a tenth of them will do.
void for_watched_steps(const std::function<void(Watched&, Random&)>& play) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + (count + 9) / 10; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        Layout layout = random_layout(random, 4);
        while (layout.size() < 2) layout = random_layout(random, 4);
        Watched step(random, layout);
        play(step, random);
        CHECK(step.scene.step.srun().signals.empty() && step.scene.step.signals_from_agents() == 0);
    }
}

TEST(a_hang_is_told_once_and_in_time_and_so_are_its_end_and_the_next) {
    for_watched_steps([](Watched& step, Random& random) {
        Duration start{};
        for (const size_t hangs : {1, 2}) {
            const Duration hang = start + 10s + random.up_to(1min);
            step.all(Verdict::moved, start, hang);
            step.run_until(hang + timing::hang - 1ms);
            CHECK_EQ(step.count("no rank of step 7.0 has moved for 60 s"), hangs - 1);
            CHECK_EQ(step.count("step 7.0 is moving again."), hangs - 1);
            step.run_until(hang + 150s - timing::picture);
            CHECK_EQ(step.count(step.scene.layout().describe(step.odd).substr(1) + " is stopped, and "), hangs);

            // A debugger comes and goes.
            step.spells.push_back(
                {step.scene.any_node(), step.now(), step.now() + random.up_to(30s), Verdict::unknown});
            start = step.now() + random.one_of<Duration>({40s, 200s});
            step.run_until(start);
            CHECK_EQ(step.count("has moved"), hangs);
            CHECK_EQ(step.count("moving again"), hangs - 1);
            step.all(Verdict::moved, start, start + 45s);
            start += 45s;
        }
    });
}

TEST(no_hang_is_told_unless_all_nodes_are_held_in_the_same_minute) {
    for_watched_steps([](Watched& step, Random& random) {
        for (Duration time{}; time < 10min; time += random.between(30, 59) * 1s)
            step.spells.push_back(
                {step.scene.any_node(), time, time + 1ms, random.one_of({Verdict::moved, Verdict::unknown})});
        step.scene.add_resets();
        step.run_until(10min);
        CHECK_EQ(step.lines(), std::vector<std::string>());
        CHECK_LE(10U, step.requests);
    });
}

TEST(no_hang_is_told_of_a_suspended_job_or_without_a_node) {
    for_watched_steps([](Watched& step, Random& random) {
        const uint32_t way = random.below(3);
        if (way == 0) step.others = {Hold::Kind::stopped};
        if (way == 1) step.scene.step.srun().slurm = SlurmState::suspended;
        if (way == 2) step.scene.add_outage(random.up_to(1min), 1h, step.scene.any_node());
        step.run_until(5min);
        CHECK_EQ(step.count("has moved"), 0U);
    });
}

// SIM_WATCHED_NODES=10000 gives the figures of doc/dev/simulation.md.
TEST(only_the_node_that_works_is_asked_until_it_stops) {
    const size_t nodes = number_from("SIM_WATCHED_NODES", 50);
    Random random(1);
    Watched step(random, block_layout(nodes, 1));
    step.spells.push_back({static_cast<NodeId>(nodes / 2), 0s, 200s});
    step.run_until(80s);
    const size_t to_find_it = std::exchange(step.requests, 0);
    step.run_until(200s);
    const size_t while_it_works = std::exchange(step.requests, 0);
    step.run_until(350s);
    CHECK_EQ(step.count(fmt::format("is stopped, and the {} others have not left MPI_Allreduce.", nodes - 1)), 1U);
    fmt::print(
        "Of {} nodes, {} were asked to find the one that works, {} in two minutes of its work, and {} for its hang.\n",
        nodes, to_find_it, while_it_works, step.requests);
    CHECK_LE(to_find_it, nodes + 3);
    CHECK_LE(while_it_works, 2min / timing::look_for_hang);
    CHECK_LE(step.requests, 3 * nodes + 2);
}

TEST(an_abort_is_followed_by_its_frames_and_a_stuck_sampler_costs_2_s_at_most) {
    std::vector<Duration> ends;
    for (const Duration sampling : {Duration(0s), Duration(1s), Duration(1h)}) {
        Random random(1);
        WholeStep::Plan plan = empty_plan(random, block_layout(2, 1));
        plan.scripts = {{{Deed::Kind::init}, {Deed::Kind::work, 1h}}, {{Deed::Kind::init}, {Deed::Kind::abort, {}, 3}}};
        Scene scene(random, plan);
        scene.step.sample_stacks = [&](NodeId node, std::optional<Rank> only, const TaskControl::PictureHandler& done) {
            CHECK(node == 1 && only == 1U);
            scene.scheduler.after(sampling, [&scene, done] {
                CHECK(!scene.step.wait_status(1));
                StackPicture picture;
                picture.add({RankSet::of({1}), {}, {{"MPI_Abort", {}, "libmpi.so"}, {"main", "app.c:9", "app"}}});
                done(picture);
            });
        };
        scene.start_nodes();
        scene.finish();
        ends.push_back(scene.scheduler.now().time_since_epoch());
        const std::vector<std::string>& lines = scene.step.srun().lines;
        CHECK_CONTAINS(lines.at(0), "aborted the step with code 3");
        CHECK_EQ(lines.size(), sampling < 2s ? 2U : 1U);
        if (sampling < 2s) CHECK_EQ(lines[1], "    MPI_Abort  libmpi.so\n    main       app.c:9\n");
    }
    CHECK(ends[2] - ends[0] <= 2s);
}

}  // namespace
}  // namespace pmix_custom::sim
