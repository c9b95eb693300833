// The whole failure protocol under seeds. A healthy step finishes without a verdict whatever delays it, and a fault
// gets one message, which names it.
#include <csignal>

#include "sim/scene.h"
#include "sim/seeds.h"

namespace pmix_custom::sim {
namespace {

void insert_anywhere(Random& random, Script& script, Deed deed, size_t from = 0, size_t before_last = 0) {
    script.insert(script.begin() + random.between(from, script.size() - before_last), deed);
}

TEST(a_healthy_step_finishes_whatever_delays_it) {
    const auto [first, count] = chosen_seeds();
    uint64_t notices = 0;
    uint64_t connections = 0;
    for (uint64_t seed = first; seed < first + count; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        WholeStep::Plan plan = random_plan(random);
        plan.statuses_known = random.percent(50);
        if (random.percent(15)) {
            const Deed slow{Deed::Kind::work, random.percent(10) ? 330s : random.up_to(45s)};
            insert_anywhere(random, plan.scripts[random.below(plan.layout.size())], slow);
        }
        Scene scene(random, std::move(plan));
        scene.start_nodes();
        scene.add_resets();

        // One after another, with time between them for the links to be made again.
        Duration from = scene.any_moment();
        for (uint32_t left = random.between(0, 2); left > 0; --left, from += 2 * silence_limit) {
            const Duration length = random.up_to(random.one_of<Duration>({1s, longest_outage}));
            const uint32_t kind = random.below(10);
            if (kind < 7) scene.add_outage(from, length, kind < 2 ? WholeStep::srun_host : scene.any_node());
            if (kind == 6) scene.add_outage(from + 1ms, length, WholeStep::srun_host);
            if (kind == 7 || kind == 8) {
                scene.scheduler.after(from, [&] { scene.step.srun_loop().stop(); });
                scene.scheduler.after(from + length, [&] { scene.step.srun_loop().resume(); });
            }
            if (kind == 9) {
                scene.scheduler.after(from, [&] { scene.step.suspend(true); });
                scene.scheduler.after(from + 3 * length, [&] { scene.step.suspend(false); });
            }
        }
        scene.check_finished_well();
        notices += scene.step.srun().lines.size();
        connections += scene.step.network().connections_made();
    }
    fmt::print("{} healthy steps finished, with {} connections and {} notices.\n", count, connections, notices);
    if (count >= 1000) CHECK(notices > 0);
}

struct Expected {
    std::string words;
    std::optional<int> exit_code;  // nothing: Slurm's own, unless that is 0
};

// Puts a fault into the script of a rank, before a fence in which the others then wait for it.
Expected break_a_rank(Random& random, WholeStep::Plan& plan) {
    const Rank rank = random.below(plan.layout.size());
    Script& script = plan.scripts[rank];
    const std::string who = plan.layout.describe(rank);
    const auto after_init = [&](Deed deed) { insert_anywhere(random, script, deed, 2, 2); };
    const auto known = [&](const std::string& words, int code) {
        return plan.statuses_known ? Expected{who + " " + words, code} : Expected{who + " ended ", {}};
    };
    switch (random.below(7)) {
        case 0:
            after_init({Deed::Kind::exit, {}, SIGSEGV});
            return known("was killed by signal 11", 128 + SIGSEGV);
        case 1:
            after_init({Deed::Kind::exit, {}, SIGKILL});
            return known("was killed by signal 9", 128 + SIGKILL);
        case 2:
            after_init({Deed::Kind::exit, {}, 85 << 8});
            return known("exited with code 85 without finalizing", 85);
        case 3:
            after_init({Deed::Kind::exit, {}, 0});
            return known("exited with code 0 without finalizing, while others wait", 1);
        case 4:
            script.insert(script.begin() + 1, {Deed::Kind::exit, {}, 3 << 8});
            return known("exited with code 3 before PMIx init", 3);
        case 5:
            after_init({Deed::Kind::abort, {}, 42});
            return {who + " aborted the step with code 42: enough", 42};
        default:
            plan.settings.timeout = 5s;
            after_init({Deed::Kind::work, 1h});
            // Those who are held up by it, and so are late for another round, may be named too.
            return {"at PMIxTimeout=5", 1};
    }
}

// Holds the step in its last fence, and breaks a node whose rank is still to come.
Expected break_a_node(Scene& scene, NodeId node) {
    const std::string name = scene.layout().name_of(node);
    const uint32_t kind = scene.random.below(3);
    scene.start_nodes(node);
    if (kind == 0) {
        scene.step.fail_to_start(node);
        return {"on " + name + " never started", {}};
    }
    scene.step.start(node);
    if (kind == 1) {
        scene.scheduler.after(scene.any_moment(), [&scene, node] { scene.step.kill_agent(node); });
        return {"on " + name + " (", 1};
    }
    scene.scheduler.after(3s + scene.any_moment(), [&scene, node] { scene.step.network().unplug(node); });
    return {"on " + name + " is down or cut off", 1};
}

TEST(a_fault_gets_one_message_that_names_it) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        WholeStep::Plan plan = random_plan(random, 2);
        plan.statuses_known = random.percent(75);
        const bool of_rank = random.percent(70);
        const NodeId node = random.below(plan.layout.node_count());
        Expected expected;
        if (of_rank) {
            expected = break_a_rank(random, plan);
        } else {
            Script& script = plan.scripts[plan.layout.ranks_on(node).front()];
            script.insert(script.end() - 2, {Deed::Kind::work, 1h});
        }

        Scene scene(random, std::move(plan));
        if (of_rank) {
            scene.start_nodes();
        } else {
            expected = break_a_node(scene, node);
        }
        scene.add_resets();
        scene.finish(of_rank ? 15s : 80s);
        std::erase_if(scene.step.srun().lines, [](const std::string& line) {
            return line.find("The step goes on waiting") != std::string::npos;
        });
        CHECK_CONTAINS(scene.only_line(), expected.words);
        CHECK_EQ(scene.step.exit_code().code, expected.exit_code.value_or(0));
        CHECK_EQ(scene.step.exit_code().must_fail, !expected.exit_code);
        CHECK_EQ(scene.step.records().size(), 1);
    }
}

TEST(when_slurm_ends_a_step_we_say_nothing_and_signal_nobody) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + count / 4; ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        WholeStep::Plan plan = random_plan(random);
        plan.statuses_known = random.percent(50);
        plan.scripts.back().insert(plan.scripts.back().end() - 2, {Deed::Kind::work, 1h});
        Scene scene(random, std::move(plan));

        // slurmctld knows that a job is ending. One step's scancel is only a SIGKILL to every task.
        const bool whole_job = random.percent(70);
        const Rank saver = random.below(scene.layout().size());
        for (Rank rank = 0; rank < scene.layout().size(); ++rank) {
            if (rank == saver || random.percent(30))
                scene.step.save_on_sigterm(rank, rank == saver ? kill_wait - 1s : 0s);
        }
        scene.start_nodes();
        const Duration when = scene.any_moment();
        scene.scheduler.after(when, [&] {
            if (whole_job) scene.step.srun().slurm = SlurmState::ending;
            scene.step.signal_tasks(whole_job ? SIGTERM : SIGKILL);
        });
        scene.finish();
        CHECK_EQ(scene.step.srun().lines, std::vector<std::string>());
        CHECK(scene.step.srun().signals.empty() && scene.step.signals_from_agents() == 0);
        CHECK(scene.step.exit_code().code == 0 && !scene.step.exit_code().must_fail);
        if (whole_job && when > 100ms) CHECK_EQ(scene.step.wait_status(saver), 0);
    }
}

// Three nodes of one rank, with default settings: Open MPI's two fences, `work`, and its last fence.
struct Trio {
    explicit Trio(const std::array<Script, 3>& work, const std::function<void(WholeStep::Plan&)>& adjust = {})
        : scene(random, [&] {
              WholeStep::Plan plan{block_layout(3, 1), MUST(resolve_settings({}, {})), {}, {}, {}, {}};
              plan.weather.link_timeout = plan.settings.link_timeout();
              for (const Script& own : work) {
                  plan.rounds.push_back(whole_fence(random, plan.layout));
                  Script& script = plan.scripts.emplace_back(
                      Script{{Deed::Kind::init}, {Deed::Kind::join, {}, 0}, {Deed::Kind::join, {}, 1}});
                  script.insert(script.end(), own.begin(), own.end());
                  script.insert(script.end(), {{Deed::Kind::join, {}, 2}, {Deed::Kind::finalize}});
              }
              if (adjust) adjust(plan);
              return plan;
          }()) {
        scene.start_nodes();
    }
    const std::vector<std::string>& lines() { return scene.step.srun().lines; }

    Random random{1};
    Scene scene;
};

Script work_for(Duration time) {
    return {{Deed::Kind::work, time}};
}

Script work_then_exit(Duration time, int wait_status) {
    return {{Deed::Kind::work, time}, {Deed::Kind::exit, {}, wait_status}};
}

TEST(a_late_rank_is_named_at_doubling_intervals) {
    Trio trio({work_for(330s), {}, work_for(10s)});
    trio.scene.check_finished_well();
    CHECK_EQ(trio.lines().size(), 4);
    for (size_t i = 0; i < trio.lines().size(); ++i) {
        CHECK_CONTAINS(
            trio.lines()[i],
            fmt::format("a fence (in MPI, MPI_Finalize) has been waiting for rank 0 on n0 for {} s", 30 << i));
        CHECK_CONTAINS(trio.lines()[i], "`pmix-custom status --stacks 7.0`; SLURM_PMIX_TIMEOUT sets a limit");
    }
}

TEST(an_outage_of_any_length_is_harmless_while_nobody_waits) {
    Trio trio({work_for(1h), work_for(1h), work_for(1h)});
    trio.scene.add_outage(1min, 50min, 1);
    trio.scene.finish(2h);
    CHECK_CONTAINS(trio.scene.only_line(), "srun has had no contact with n1 for longer than PMIxSilenceTimeout");
    CHECK_EQ(trio.scene.step.rounds_checked(), 9);
    CHECK_EQ(trio.scene.step.exit_code().code, 0);
}

TEST(silence_counts_from_the_later_of_the_wait_and_the_outage) {
    for (const auto& [wait_from, outage_from] : {std::pair(10s, 200s), std::pair(200s, 10s)}) {
        Trio trio({work_for(wait_from), work_for(1h), work_for(wait_from)});
        trio.scene.add_outage(outage_from, 2h, 1);
        CHECK(!trio.scene.step.run(200s + 299s));
        CHECK_EQ(trio.scene.step.signals_from_agents(), 0);
        trio.scene.finish(12s);
        CHECK_CONTAINS(trio.lines().back(), "the node of rank 1 on n1 is down or cut off");
    }
}

TEST(no_node_is_blamed_when_sruns_host_is_cut_off) {
    Trio trio({work_for(20s), work_for(20s), work_for(20s)},
              [](auto& plan) { plan.settings.transport = TransportKind::relay; });
    trio.scene.add_outage(10s, 10min, WholeStep::srun_host);
    trio.scene.finish();
    CHECK_CONTAINS(trio.scene.only_line(), "no contact with any node of the step");
    CHECK_CONTAINS(trio.scene.only_line(), "Check the network of srun's host");
    CHECK_EQ(trio.scene.step.wait_status(1), SIGTERM);
}

TEST(after_an_exit_without_finalize_the_others_get_kill_wait) {
    Trio punctual({work_then_exit(29s, 0), work_then_exit(0s, 0), work_then_exit(5s, 0)});
    punctual.scene.finish();
    CHECK_CONTAINS(punctual.scene.only_line(), "rank 1 on n1 exited with code 0 without finalizing");
    CHECK(punctual.scene.step.wait_status(0) == 0 && punctual.scene.step.exit_code().code == 0);

    Trio late({work_then_exit(40s, 0), work_then_exit(0s, 0), work_then_exit(5s, 0)});
    late.scene.finish();
    CHECK_EQ(late.lines().size(), 2);
    CHECK_CONTAINS(late.lines()[1], "other ranks are still running after 30 s (KillWait)");
    CHECK(late.scene.step.wait_status(0) == SIGTERM && late.scene.step.exit_code().code == 1);
}

TEST(time_spent_suspended_is_not_taken_from_kill_wait) {
    Trio trio({work_then_exit(20s, 0), work_then_exit(0s, 0), work_then_exit(5s, 0)});
    trio.scene.scheduler.after(10s, [&] { trio.scene.step.suspend(true); });
    trio.scene.scheduler.after(10min, [&] { trio.scene.step.suspend(false); });
    trio.scene.finish();
    CHECK_EQ(trio.scene.step.wait_status(0), 0);
}

TEST(with_no_kill_a_death_is_only_told) {
    const auto no_kill = [](auto& plan) { plan.ending.survives_deaths = true; };
    Trio apart({work_then_exit(10min, 0), work_then_exit(0s, SIGSEGV), work_then_exit(10min, 0)}, no_kill);
    apart.scene.finish();
    CHECK_CONTAINS(apart.scene.only_line(), "rank 1 on n1 was killed by signal 11");
    CHECK(apart.scene.step.wait_status(0) == 0 && apart.scene.step.exit_code().code == 0);
}

TEST(ranks_that_outlast_sigterm_get_all_of_kill_wait) {
    Trio trio({work_for(1h), work_then_exit(1s, SIGSEGV), work_for(1h)});
    trio.scene.step.save_on_sigterm(0, 29s);
    trio.scene.step.save_on_sigterm(2, 31s);
    trio.scene.finish(35s);
    CHECK(trio.scene.step.wait_status(0) == 0 && trio.scene.step.wait_status(2) == SIGKILL);
}

TEST(a_crash_ends_the_step_though_slurmctld_does_not_answer) {
    Trio trio({work_for(1h), work_then_exit(1s, SIGSEGV), work_for(1h)});
    trio.scene.step.srun().slurm.reset();
    trio.scene.scheduler.run_for(1s + 5s);
    CHECK_CONTAINS(trio.scene.only_line(), "rank 1 on n1 was killed by signal 11");
    trio.scene.finish(10s);  // for libslurm to give up
    CHECK_EQ(trio.scene.step.exit_code().code, 128 + SIGSEGV);
}

}  // namespace
}  // namespace pmix_custom::sim
