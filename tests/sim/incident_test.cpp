// Incidents that heal leave nothing behind, and links that stall are named.
#include <csignal>

#include "sim/scene.h"
#include "sim/seeds.h"

namespace pmix_custom::sim {
namespace {

constexpr auto incident_at = 5s;
constexpr auto fault_at = 120s;

// Two nodes of three ranks. All pass a fence, do what `middle` says, and at `fault_at` meet again, but for rank 1,
// which is free to go early.
WholeStep::Plan plan_with_pause(Random& random, const std::map<Rank, Script>& middle) {
    WholeStep::Plan plan = empty_plan(random, block_layout(2, 3));
    plan.rounds = {whole_fence(random, plan.layout),
                   Round::random(random, plan.layout, {Activity::fence, RankSet::of({0, 2, 3, 4, 5}), ""})};
    for (Rank rank = 0; rank < plan.layout.size(); ++rank) {
        Script& script = plan.scripts.emplace_back(Script{{Deed::Kind::init}, {Deed::Kind::join, {}, 0}});
        if (middle.contains(rank)) script.insert(script.end(), middle.at(rank).begin(), middle.at(rank).end());
        if (rank != 1) script.insert(script.end(), {{Deed::Kind::until, fault_at}, {Deed::Kind::join, {}, 1}});
        script.push_back({Deed::Kind::finalize});
    }
    return plan;
}

enum Incident : uint8_t {
    absent_key,
    lost_client,
    outage,
    lost_packet,
    orderly_closes,
    stopped_srun,
    suspension,
    incidents
};

std::map<Rank, Script> scripts_for(Incident incident) {
    const Deed wait{Deed::Kind::until, incident_at};
    if (incident == absent_key) return {{0, {wait, {Deed::Kind::get, {}, 9, 1, 0}}}};
    if (incident == lost_client) return {{3, {wait, {Deed::Kind::crash}, {Deed::Kind::work, 2s}, {Deed::Kind::init}}}};
    return {};
}

void stage(Scene& scene, Incident incident) {
    WholeStep& step = scene.step;
    const Duration length = scene.random.up_to(longest_outage);
    const auto for_a_while = [&](const std::function<void(bool)>& set) {
        scene.scheduler.after(incident_at, [set] { set(true); });
        scene.scheduler.after(incident_at + length, [set] { set(false); });
    };
    if (incident == outage) scene.add_outage(incident_at, length, scene.random.one_of({0U, 1U, WholeStep::srun_host}));
    if (incident == stopped_srun)
        for_a_while([&](bool on) {
            if (on) return step.srun_loop().stop();
            step.srun_loop().resume();
        });
    if (incident == suspension) for_a_while([&](bool on) { step.suspend(on); });
    if (incident == lost_packet)
        scene.scheduler.after(scene.random.up_to(30ms), [&] { step.network().lose_next_packet(); });
    for (int close = 0; incident == orderly_closes && close < 10; ++close)
        scene.scheduler.after(incident_at + close * 5s,
                              [&] { step.network().close_in_order(0, WholeStep::srun_host); });
}

TEST(after_an_incident_that_heals_a_failure_is_still_named_within_5_s) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 4; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        const auto incident = static_cast<Incident>(random.below(incidents));
        WholeStep::Plan plan = plan_with_pause(random, scripts_for(incident));
        const bool crashes = random.percent(30);
        const Rank culprit = random.one_of({2, 5});
        Script& script = plan.scripts[culprit];
        script[script.size() - 2] = crashes ? Deed{Deed::Kind::exit, {}, SIGSEGV} : Deed{Deed::Kind::work};

        Scene scene(random, std::move(plan));
        scene.start_nodes();
        stage(scene, incident);
        scene.scheduler.run_for(fault_at - 1ms);
        CHECK_EQ(scene.step.srun().lines, std::vector<std::string>());
        scene.scheduler.run_for(5s);
        CHECK_CONTAINS(scene.only_line(),
                       scene.layout().describe(culprit) + (crashes ? " was killed by signal 11" : " has finalized"));
        scene.finish();
    }
}

TEST(after_an_incident_that_heals_an_outage_is_harmless_while_nobody_waits) {
    for (uint32_t incident = 0; incident < incidents; ++incident) {
        Random random(incident);
        Scene scene(random, plan_with_pause(random, scripts_for(static_cast<Incident>(incident))));
        scene.start_nodes();
        stage(scene, static_cast<Incident>(incident));
        scene.add_outage(60s, 2 * silence_limit, 0);
        scene.check_finished_well();
    }
}

TEST(each_exit_without_finalize_has_its_own_kill_wait) {
    Random random(1);
    const Duration second_at = incident_at + kill_wait - 1s;
    std::map<Rank, Script> middle = scripts_for(lost_client);
    middle[4] = {{Deed::Kind::until, second_at}, {Deed::Kind::exit}};
    Scene scene(random, plan_with_pause(random, middle));
    scene.start_nodes();
    scene.scheduler.run_for(second_at + kill_wait - 100ms);
    CHECK(!scene.step.wait_status(0));
    scene.finish(5s);
    CHECK_CONTAINS(scene.step.srun().lines.back(), "still running after 10 s (KillWait) without rank 4 on n1");
}

// Rank 0 brings a value that is larger than the packets which get through between the nodes.
WholeStep::Plan plan_with_large_fence(Random& random) {
    WholeStep::Plan plan = random_plan(random, 2);
    plan.settings.transport = TransportKind::tcp;
    plan.weather.short_percent = 0;
    plan.speaks_pmi = false;
    plan.rounds.back().id.kind = Activity::group;
    const NodeId sender = random.below(plan.layout.node_count());
    plan.rounds.back().brought[sender] =
        Bytes(std::string(wire::encode(sender).flatten().view()) + std::string(5000, 'x'));
    return plan;
}

TEST(a_link_that_connects_but_delivers_nothing_is_named) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 4; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        Scene scene(random, plan_with_large_fence(random));
        scene.step.network().drop_packets_over(900, WholeStep::srun_host);
        scene.start_nodes();
        scene.finish(3 * silence_limit);
        CHECK_CONTAINS(scene.step.srun().lines.back(), "the link from n");
        for (const std::string& line : scene.step.srun().lines) CHECK_CONTAINS(line, "MTU");
    }
}

TEST(a_link_that_stalls_for_a_while_loses_nothing) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 16; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        Scene scene(random, plan_with_large_fence(random));
        scene.step.network().drop_packets_over(900, WholeStep::srun_host);
        scene.scheduler.after(random.up_to(silence_limit / 2),
                              [&] { scene.step.network().drop_packets_over(SIZE_MAX, 0); });
        scene.start_nodes();
        scene.check_finished_well();
    }
}

}  // namespace
}  // namespace pmix_custom::sim
