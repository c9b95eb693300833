// Each way in which a rank can go missing or be late, with the line that names it and the time by which that comes.
#include <csignal>

#include "sim/scene.h"

namespace pmix_custom::sim::missing_rank {
namespace {

constexpr Rank culprit = 2;
constexpr auto event_at = 100s;
constexpr auto told_within = 5s;

constexpr Deed init{Deed::Kind::init};
constexpr Deed first_fence{Deed::Kind::join, {}, 0};
constexpr Deed second_fence{Deed::Kind::join, {}, 1};
constexpr Deed fence_of_0_and_2{Deed::Kind::join, {}, 2};
constexpr Deed get_from_culprit{Deed::Kind::get, {}, 0, culprit};
constexpr Deed finalize{Deed::Kind::finalize};
constexpr Deed await_event{Deed::Kind::until, event_at};
constexpr Deed hang{Deed::Kind::work, 24h};

constexpr Deed exit_with(int code) {
    return {Deed::Kind::exit, {}, code << 8};
}

constexpr Deed die_by(int signal) {
    return {Deed::Kind::exit, {}, signal};
}

// Four nodes, of which the culprit has one to itself or shares one. The seed chooses the network and the transport.
struct Variant {
    uint32_t ranks_per_node = 1;
    bool statuses_known = true;
    uint64_t seed = 1;
};

std::vector<Variant> variants() {
    std::vector<Variant> all;
    for (const uint32_t ranks_per_node : {1, 2}) {
        for (const bool statuses_known : {true, false}) {
            for (uint64_t seed = 1; seed <= 4; ++seed) all.push_back({ranks_per_node, statuses_known, seed});
        }
    }
    return all;
}

struct Scripts {
    Script of_culprit;
    Script of_others;
    std::optional<Script> of_rank_0 = {};
};

struct Trial {
    Trial(std::string_view name, const Variant& variant, const Scripts& scripts,
          std::chrono::seconds timeout = no_deadline)
        : random(variant.seed), scene(random, plan_for(variant, scripts, timeout)) {
        test::set_context(fmt::format("{}; {} to a node, statuses known: {}, seed {}", name, variant.ranks_per_node,
                                      variant.statuses_known, variant.seed));
        scene.start_nodes();
    }

    WholeStep::Plan plan_for(const Variant& variant, const Scripts& scripts, std::chrono::seconds timeout) {
        WholeStep::Plan plan = empty_plan(random, block_layout(4, variant.ranks_per_node));
        plan.statuses_known = variant.statuses_known;
        plan.settings.timeout = timeout;
        plan.rounds = {whole_fence(random, plan.layout), whole_fence(random, plan.layout),
                       Round::random(random, plan.layout, {Activity::fence, RankSet::of({0, culprit}), ""})};
        plan.scripts.assign(plan.layout.size(), scripts.of_others);
        plan.scripts[0] = scripts.of_rank_0.value_or(scripts.of_others);
        plan.scripts[culprit] = scripts.of_culprit;
        return plan;
    }

    // The one line that comes in the 5 s after `time`. Before it, there may only be notices of a long wait.
    std::string line_after(Duration time) {
        auto& lines = scene.step.srun().lines;
        scene.scheduler.run_for(time - 1ms);
        for (const std::string& line : std::exchange(lines, {})) CHECK_CONTAINS(line, "The step goes on waiting");
        scene.scheduler.run_for(told_within);
        return scene.only_line();
    }

    void check_ends_the_others() {
        scene.finish(kill_wait + told_within);
        CHECK(scene.step.exit_code().code != 0 || scene.step.exit_code().must_fail);
        for (Rank rank = 0; rank < scene.layout().size(); ++rank) {
            if (rank != culprit) CHECK(MUST(scene.step.wait_status(rank)) != 0);
        }
    }

    void check_names_only_the_culprit(const std::string& line) const {
        CHECK_CONTAINS(line, scene.layout().describe(culprit));
        for (NodeId node = 0; node < scene.layout().node_count(); ++node) {
            CHECK_EQ(line.find(scene.layout().name_of(node)) != std::string::npos,
                     node == scene.layout().node_of(culprit));
        }
    }

    Random random;
    Scene scene;
};

struct Absence {
    std::string_view name;
    Scripts scripts;
    std::string_view words;  // where the exit status is known
};

TEST(a_rank_that_others_wait_for_is_named_within_5_s_of_its_end) {
    const std::vector<Absence> absences = {
        {"exit 0 before init",
         {{await_event, exit_with(0)}, {await_event, init, first_fence}},
         "exited with code 0 before PMIx init"},
        {"exit 3 before init",
         {{await_event, exit_with(3)}, {await_event, init, first_fence}},
         "exited with code 3 before PMIx init"},
        {"exit long before anyone uses PMIx",
         {{exit_with(0)}, {await_event, init, first_fence}},
         "exited with code 0 before PMIx init"},
        {"exit while others wait in a fence",
         {{await_event, exit_with(0)}, {init, first_fence}},
         "exited with code 0 before PMIx init"},
        {"exit while others wait for its data",
         {{await_event, exit_with(0)}, {init, get_from_culprit, hang}},
         "exited with code 0 before PMIx init"},
        {"exit while a subset waits",
         {{await_event, exit_with(0)}, {init, hang}, Script{init, fence_of_0_and_2}},
         "exited with code 0 before PMIx init"},
        {"crash after init",
         {{init, first_fence, await_event, die_by(SIGSEGV)}, {init, first_fence, await_event, second_fence}},
         "was killed by signal 11"},
        {"killed from outside",
         {{init, first_fence, await_event, die_by(SIGKILL)}, {init, first_fence, second_fence}},
         "was killed by signal 9"},
        {"exit 0 without finalize",
         {{init, first_fence, await_event, exit_with(0)}, {init, first_fence, await_event, second_fence}},
         "exited with code 0 without finalizing"},
        {"death under a wrapper that lives on",
         {{init, first_fence, await_event, {Deed::Kind::crash}, hang}, {init, first_fence, await_event, second_fence}},
         "without finalizing"},
        {"finalized and gone",
         {{init, first_fence, await_event, finalize}, {init, first_fence, await_event, second_fence}},
         "has finalized"},
    };
    for (const Absence& absence : absences) {
        for (const Variant& variant : variants()) {
            Trial trial(absence.name, variant, absence.scripts);
            const std::string line = trial.line_after(event_at);
            trial.check_names_only_the_culprit(line);
            if (variant.statuses_known) CHECK_CONTAINS(line, absence.words);
            trial.check_ends_the_others();
            CHECK_EQ(trial.scene.only_line(), line);
        }
    }
}

TEST(a_death_while_nobody_waits_is_named_within_5_s) {
    for (const auto& [death, code] : {std::pair(die_by(SIGABRT), 134), std::pair(exit_with(3), 3)}) {
        for (const Variant& variant : variants()) {
            Trial trial("death", variant, {{init, first_fence, await_event, death}, {init, first_fence, hang}});
            trial.check_names_only_the_culprit(trial.line_after(event_at));
            trial.check_ends_the_others();
            // Without its status the death may have been an exit with 0, so the others get KillWait.
            const auto& lines = trial.scene.step.srun().lines;
            CHECK_EQ(lines.size(), variant.statuses_known ? 1 : 2);
            CHECK_EQ(trial.scene.scheduler.now() >= TimePoint(event_at + kill_wait), !variant.statuses_known);
            trial.check_names_only_the_culprit(lines.back());
            if (variant.statuses_known) CHECK_EQ(trial.scene.step.exit_code().code, code);
        }
    }
}

TEST(a_rank_that_skips_pmix_fails_nobody_who_does_not_wait_for_it) {
    for (const Variant& variant : variants()) {
        const Script member{init, await_event, fence_of_0_and_2, finalize};
        Trial trial("skips", variant, {member, {exit_with(0)}, member});
        trial.scene.finish();
        CHECK_EQ(trial.scene.step.srun().lines, std::vector<std::string>());
        CHECK(trial.scene.step.wait_status(0) == 0 && trial.scene.step.wait_status(culprit) == 0);
        CHECK(trial.scene.step.exit_code().code == 0 && !trial.scene.step.exit_code().must_fail);
    }
}

TEST(a_timeout_names_the_late_rank_and_the_setting_within_5_s) {
    const std::map<std::string_view, Scripts> delays = {
        {"before init", {{hang}, {await_event, init, first_fence}}},
        {"at a fence", {{init, hang}, {init, await_event, first_fence}}},
        {"with its data", {{init, hang}, {init, await_event, get_from_culprit, hang}}},
    };
    for (const auto& [name, scripts] : delays) {
        for (const Variant& variant : variants()) {
            Trial trial(name, variant, scripts, 2s);
            const std::string line = trial.line_after(event_at + 2s);
            trial.check_names_only_the_culprit(line);
            CHECK_CONTAINS(line, "PMIxTimeout=2");
            trial.check_ends_the_others();
        }
    }
}

TEST(time_outside_fences_does_not_count_towards_a_limit) {
    static_assert(event_at > silence_limit);
    const Script script{init, first_fence, await_event, second_fence, finalize};
    for (const Variant& variant : variants()) {
        Trial trial("pause", variant, {script, script}, 3s);
        trial.scene.finish();
        CHECK_EQ(trial.scene.step.srun().lines, std::vector<std::string>());
        for (Rank rank = 0; rank < trial.scene.layout().size(); ++rank) CHECK_EQ(trial.scene.step.wait_status(rank), 0);
    }
}

}  // namespace
}  // namespace pmix_custom::sim::missing_rank
