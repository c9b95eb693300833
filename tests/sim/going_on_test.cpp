// After a death that the user has chosen to survive, the other ranks get through their last barrier, and together.
#include <csignal>

#include "sim/scene.h"
#include "sim/seeds.h"

namespace pmix_custom::sim {
namespace {

enum class Loss : uint8_t { rank, node_set_down, node_cut_off, agent };

constexpr auto loss_at = 10s;
constexpr auto last_survivor_at = 25s;

// Every rank passes a barrier, and later another, to which `latecomer` comes last.
WholeStep::Plan plan_of_two_barriers(Random& random, const Layout& layout, Rank latecomer) {
    WholeStep::Plan plan = empty_plan(random, layout);
    plan.speaks_pmi = random.percent(30);
    Round barrier = whole_fence(random, layout);
    for (auto& [node, data] : barrier.brought) data = {};
    plan.rounds = {barrier, barrier};
    for (Rank rank = 0; rank < layout.size(); ++rank) {
        plan.scripts.push_back({{Deed::Kind::init},
                                {Deed::Kind::join, {}, 0},
                                {Deed::Kind::until, rank == latecomer ? last_survivor_at : 5s + random.up_to(10s)},
                                {Deed::Kind::join, {}, 1},
                                {Deed::Kind::finalize}});
    }
    return plan;
}

TEST(survivors_pass_their_last_barrier_together) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 4; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        const Layout layout = block_layout(random.between(2, 7), random.between(1, 3));
        const Rank victim = random.below(layout.size());
        const NodeId node = layout.node_of(victim);
        const Rank latecomer =
            layout.ranks_on((node + random.between(1, layout.node_count() - 1)) % layout.node_count())[0];
        const auto loss = random.one_of({Loss::rank, Loss::node_set_down, Loss::node_cut_off, Loss::agent});
        const auto is_lost = [&](Rank rank) {
            return loss == Loss::rank ? rank == victim : layout.node_of(rank) == node;
        };

        WholeStep::Plan plan = plan_of_two_barriers(random, layout, latecomer);
        plan.statuses_known = random.percent(70);
        plan.settings.fault_tolerant = random.percent(30);
        plan.ending.survives_deaths = loss != Loss::rank || !plan.settings.fault_tolerant;
        for (Rank rank = 0; rank < layout.size(); ++rank) {
            if (is_lost(rank)) plan.scripts[rank][2] = {Deed::Kind::until, loss == Loss::rank ? loss_at : 1h};
        }
        plan.scripts[victim][3] = {Deed::Kind::exit, {}, random.one_of({SIGSEGV, SIGKILL, 0, 3 << 8})};
        Scene scene(random, std::move(plan));
        scene.start_nodes();
        scene.scheduler.run_for(loss_at);
        if (loss == Loss::node_set_down) scene.step.set_down(node);
        if (loss == Loss::node_cut_off) scene.step.network().unplug(node);
        if (loss == Loss::agent) scene.step.kill_agent(node);

        scene.scheduler.run_for(last_survivor_at - loss_at - 1ms);
        for (Rank rank = 0; rank < layout.size(); ++rank) CHECK(is_lost(rank) || !scene.step.wait_status(rank));
        scene.finish(2min);
        for (Rank rank = 0; rank < layout.size(); ++rank) CHECK(is_lost(rank) || scene.step.wait_status(rank) == 0);
        std::erase_if(scene.step.srun().lines, [](const std::string& line) {
            return line.find("goes on waiting") != std::string::npos || line.find("no contact") != std::string::npos;
        });
        CHECK_CONTAINS(scene.only_line(), layout.name_of(node));
        if (loss == Loss::node_set_down) CHECK_CONTAINS(scene.only_line(), "Slurm has taken");
        CHECK(scene.step.records().empty());
        // A barrier does not wait for the news of a node that was given up a moment before.
        if (loss != Loss::node_cut_off) {
            CHECK_EQ(scene.step.deaths_heard_on(layout.node_of(latecomer)).contains(victim),
                     scene.step.plan().settings.fault_tolerant);
        }
    }
}

TEST(with_no_kill_a_rank_that_never_connects_still_ends_the_step) {
    for (const uint32_t ranks_per_node : {1, 2}) {
        Random random(1);
        WholeStep::Plan plan = plan_of_two_barriers(random, block_layout(3, ranks_per_node), 0);
        plan.ending.survives_deaths = true;
        plan.scripts[2] = {{Deed::Kind::exit, {}, 3 << 8}};
        Scene scene(random, std::move(plan));
        scene.start_nodes();
        scene.finish(5s);
        CHECK_CONTAINS(scene.only_line(), scene.layout().describe(2) + " exited with code 3 before PMIx init");
        CHECK_EQ(scene.step.rounds_checked(), 0);
    }
}

TEST(a_node_reports_deaths_that_come_together_in_two_messages) {
    static size_t reports = 0;
    log::direct_to([](log::Level, std::string_view line) { reports += line.find("news of") != line.npos ? 1 : 0; },
                   log::Level::debug);
    Random random(1);
    WholeStep::Plan plan = plan_of_two_barriers(random, block_layout(1, 64), 0);
    plan.settings.fault_tolerant = true;
    Scene scene(random, std::move(plan));
    scene.start_nodes();
    scene.scheduler.run_for(1s);
    scene.step.signal_tasks(SIGKILL);
    scene.finish();
    CHECK_EQ(reports, 2);
}

TEST(an_aborts_code_is_binding_even_if_it_is_0) {
    for (const int code : {0, 7}) {
        Random random(1);
        WholeStep::Plan plan = plan_of_two_barriers(random, block_layout(2, 2), 0);
        plan.scripts[3][3] = {Deed::Kind::abort, {}, code};
        Scene scene(random, std::move(plan));
        scene.start_nodes();
        scene.finish(20s);
        CHECK(scene.step.exit_code().is_binding && scene.step.exit_code().code == code);
        CHECK_EQ(scene.step.records().size(), code == 0 ? 0 : 1);
    }
}

}  // namespace
}  // namespace pmix_custom::sim
