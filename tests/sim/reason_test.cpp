// A reason needs proof that belongs to this death. Each seed draws a harmless incident and a later cause, with a delay,
// a wrapper, a kernel and a version of cgroups. tests/cluster/reasons draws such pairs for real clusters.
#include <csignal>
#include <fstream>

#include "sim/scene.h"
#include "sim/seeds.h"

namespace pmix_custom::sim {
namespace {

using Limit = FakeCgroups::Limit;
using Version = FakeCgroups::Version;
using Wrapper = WholeStep::Wrapper;

enum class Earlier : uint8_t {
    nothing,
    child_killed,
    other_step_killed,
    other_job_killed,
    reset,
    rank_finished,
    count
};
enum class Later : uint8_t { crash, exit, kill, abort, outgrow, cancel, user_signal, node_down, leaves_first, count };

constexpr auto earlier_at = 1s;

bool says(const std::string& line, std::string_view words) {
    return line.find(words) != std::string::npos;
}

struct Pair {
    explicit Pair(Random& random)
        : layout(block_layout(random.between(2, 3), random.between(2, 3))),
          earlier(static_cast<Earlier>(random.below(static_cast<uint32_t>(Earlier::count)))),
          later(static_cast<Later>(random.below(static_cast<uint32_t>(Later::count)))),
          later_at(earlier_at + random.one_of<Duration>({1100ms, 2s, 7s})),
          culprit(random.below(layout.size())),
          other((culprit + random.between(1, layout.size() - 1)) % layout.size()),
          node(layout.node_of(culprit)) {}

    WholeStep::Plan plan(Random& random) const {
        WholeStep::Plan plan = empty_plan(random, layout);
        plan.statuses_known = random.percent(70);
        plan.wrapper = random.one_of({Wrapper::none, Wrapper::passes_status, Wrapper::exits_with_0, Wrapper::lives_on});
        plan.cgroups = random.one_of({Version::v1, Version::v2});
        plan.rounds = {whole_fence(random, layout)};
        const Script start{{Deed::Kind::init}, {Deed::Kind::join, {}, 0}, {Deed::Kind::until, later_at}};
        plan.scripts.assign(layout.size(), start);
        if (earlier == Earlier::rank_finished && later != Later::leaves_first)
            plan.scripts[other] = {start[0], start[1], {Deed::Kind::finalize}, {Deed::Kind::exit}};

        Script& own = plan.scripts[culprit];
        if (later == Later::crash) own.push_back({Deed::Kind::exit, {}, SIGSEGV});
        if (later == Later::exit) own.push_back({Deed::Kind::exit, {}, 3 << 8});
        if (later == Later::kill) own.push_back({Deed::Kind::exit, {}, SIGKILL});
        if (later == Later::abort) own.push_back({Deed::Kind::abort, {}, 7});
        if (later == Later::outgrow) own.push_back({Deed::Kind::outgrow, random.one_of<Duration>({1ms, 20s})});
        if (later == Later::leaves_first) {
            own.push_back({Deed::Kind::exit});
            plan.scripts[other].push_back({Deed::Kind::work, random.one_of<Duration>({20ms, 1s})});
            plan.scripts[other].push_back(random.percent(50) ? Deed{Deed::Kind::exit, {}, 1 << 8}
                                                             : Deed{Deed::Kind::abort, {}, 1});
        }
        for (Script& script : plan.scripts) script.push_back({Deed::Kind::work, 1h});
        return plan;
    }

    void play(Scene& scene) const {
        WholeStep& step = scene.step;
        const Limit limit = scene.random.one_of({Limit::step, Limit::job, Limit::none});
        scene.start_nodes();
        scene.scheduler.run_for(earlier_at);
        if (earlier == Earlier::child_killed) step.cgroups(node).kill_in_step(limit);
        if (earlier == Earlier::other_step_killed) step.cgroups(node).kill_in_other_step(limit);
        if (earlier == Earlier::other_job_killed) step.cgroups(node).kill_in_other_job();
        if (earlier == Earlier::reset) step.network().reset_any_connection();
        scene.scheduler.run_for(later_at - earlier_at);
        if (later == Later::cancel) step.signal_tasks(SIGKILL);
        if (later == Later::user_signal) step.signal_tasks(SIGUSR1);
        if (later == Later::node_down) step.set_down(node);
        scene.finish(2min);
    }

    Layout layout;
    Earlier earlier;
    Later later;
    Duration later_at;
    Rank culprit;
    Rank other;
    NodeId node;
};

// A wrapper may hide how its program ended, and then the first line is a warning, and a second ends the step.
void check_names_the_culprit(const Pair& pair, WholeStep& step) {
    const std::map<Later, std::pair<std::string_view, FailureKind>> truths{
        {Later::crash, {"signal 11", FailureKind::signal}},
        {Later::exit, {"exited with code 3", FailureKind::exit}},
        {Later::kill, {"signal 9", FailureKind::signal}},
        {Later::abort, {"aborted the step with code 7", FailureKind::abort}},
        {Later::outgrow, {"was killed at the step's memory limit of 200 MiB", FailureKind::memory}},
        {Later::leaves_first, {"exited with code 0 without finalizing", FailureKind::exit}}};
    const auto [words, kind] = truths.at(pair.later);
    const bool is_known = step.plan().statuses_known || pair.later == Later::abort;
    const std::vector<std::string>& lines = step.srun().lines;
    CHECK(!lines.empty());
    if (is_known || pair.later == Later::outgrow) CHECK_CONTAINS(lines.front(), words);
    for (const std::string& line : lines) {
        CHECK_CONTAINS(line, "step 7.0: ");
        const size_t first_named = line.find(pair.layout.describe(pair.culprit));
        if (first_named != line.find("rank ")) FAIL("{} names another rank first", test::show(line));
    }
    CHECK_EQ(step.records().size(), 1);
    const FailureRecord& record = step.records().begin()->second;
    CHECK_EQ(record.ranks.numbers(), std::to_string(pair.culprit));
    if (is_known) CHECK_EQ(record.kind, kind);
    if (pair.later != Later::outgrow)
        CHECK(record.kind != FailureKind::memory && record.kind != FailureKind::node_memory);
}

TEST(an_earlier_incident_explains_no_later_cause) {
    const auto [first, count] = chosen_seeds();
    for (uint64_t seed = first; seed < first + std::max<uint64_t>(count / 4, 1); ++seed) {
        name_seed_on_failure(seed);
        Random random(seed);
        const Pair pair(random);
        Scene scene(random, pair.plan(random));
        pair.play(scene);
        const std::vector<std::string>& lines = scene.step.srun().lines;
        for (const std::string& line : lines) {
            if (pair.later != Later::outgrow && says(line, "memory")) FAIL("{} blames memory", test::show(line));
        }
        if (pair.later != Later::cancel && pair.later != Later::user_signal && pair.later != Later::node_down) {
            check_names_the_culprit(pair, scene.step);
            continue;
        }
        CHECK(scene.step.records().empty());
        const bool is_known = scene.step.plan().statuses_known;
        if (pair.later == Later::cancel || (pair.later == Later::user_signal && !is_known)) {
            CHECK_EQ(lines, std::vector<std::string>());
            continue;
        }
        CHECK(!lines.empty());
        for (const std::string& line : lines) {
            CHECK_CONTAINS(line, pair.later == Later::node_down ? "Slurm has taken " + pair.layout.name_of(pair.node)
                                                                : "signal 10 (User defined signal 1), as when Slurm");
        }
    }
}

TEST(a_pytorch_rank_that_left_is_named_unless_most_have) {
    const auto line_for = [](const std::vector<Rank>& leavers, Duration leave_at) {
        Random random(1);
        WholeStep::Plan plan = empty_plan(random, block_layout(2, 2));
        plan.settings.exports_torch = true;
        plan.scripts.assign(4, {{Deed::Kind::until, 10s}, {Deed::Kind::exit, {}, 1 << 8}});
        for (const Rank rank : leavers) plan.scripts[rank] = {{Deed::Kind::until, leave_at}};
        Scene scene(random, std::move(plan));
        scene.start_nodes();
        scene.finish();
        CHECK_EQ(scene.step.exit_code().code, 1);
        CHECK(!says(scene.only_line(), "finaliz"));
        return scene.only_line();
    };
    for (const Duration leave_at : {Duration(8s), Duration(9999ms), Duration(10200ms)})
        CHECK_CONTAINS(line_for({1}, leave_at), "step 7.0: rank 1 on n0 had just exited with code 0 when rank ");
    CHECK(!says(line_for({1}, 1s), "rank 1"));
    CHECK_CONTAINS(line_for({1, 2, 3}, 9s), "step 7.0: rank 0 on n0 exited with code 1.");
}

TEST(a_memory_kill_is_put_down_to_the_limit_that_was_reached_this_time) {
    using Level = control::MemoryKill::Level;
    for (const Version version : {Version::v1, Version::v2}) {
        FakeCgroups cgroups(version, "step_0");
        MemoryKills reader = cgroups.reader();
        TimePoint now;
        const auto next_kill = [&](Limit limit) {
            cgroups.kill_in_step(limit);
            CHECK_EQ(reader.take_new(now += 10s).kills, 1);
            const control::MemoryKill kill = reader.describe(0, 0);
            return std::pair(kill.limit, kill.limit_mib);
        };
        CHECK(next_kill(Limit::step) == std::pair(Level::step, FakeCgroups::steps_mib));
        CHECK(next_kill(Limit::job) == std::pair(Level::job, FakeCgroups::jobs_mib));
        cgroups.fill_with_cached_files();
        CHECK_EQ(reader.take_new(now += 10s).kills, 0);
        cgroups.kill_in_other_step(Limit::step);
        CHECK(next_kill(Limit::none) == std::pair(Level::node, 0U));
        cgroups.set_steps_limit(150);
        CHECK(next_kill(Limit::step) == std::pair(Level::step, 150U));
    }
}

TEST(once_the_steps_cgroup_is_removed_only_its_own_kill_counts) {
    for (const Version version : {Version::v1, Version::v2}) {
        for (const bool is_own : {true, false}) {
            FakeCgroups cgroups(version, "step_0");
            MemoryKills reader = cgroups.reader();
            cgroups.fill_with_cached_files();
            cgroups.kill_in_other_job();
            if (is_own) cgroups.kill_in_step(Limit::step);
            cgroups.remove_step();
            CHECK_EQ(reader.take_new({}).kills > 0, is_own);
        }
    }
}

TEST(memory_above_the_throttling_limit_is_not_spare) {
    const FakeCgroups cgroups(Version::v2, "step_0");
    const std::filesystem::path tasks = cgroups.of_task().directory.parent_path();
    std::ofstream(tasks / "memory.current") << (100U << 20U);
    std::ofstream(tasks / "memory.high") << "max";
    CHECK_EQ(cgroups.of_task().spare_memory(), 100U << 20U);
    std::ofstream(tasks / "memory.high") << (110U << 20U);
    CHECK_EQ(cgroups.of_task().spare_memory(), 10U << 20U);
}

}  // namespace
}  // namespace pmix_custom::sim
