// The real coordinator, with agents that say what the test tells them to.
#include "coordinator/coordinator.h"

#include <csignal>

#include "coordinator/steps/request_routing.h"
#include "inspect/srun/stack_reports.h"
#include "sim/world/network.h"
#include "sim/world/workload.h"
#include "support/check.h"
#include "support/fake_srun.h"

namespace pmix_custom::sim {
namespace {

constexpr StepId step_id{7, 0};
constexpr crypto::Secret step_secret{1, 2, 3};
constexpr NodeId srun_host = max_nodes;

struct Puppet {
    Puppet(Loop& loop, Network& network, const Layout& layout, NodeId node)
        : ranks(layout.ranks_on(node)),
          transport(network.transport(loop, node)),
          table(loop, *transport, table_options(ranks.front())),
          messenger(loop, loop, table) {
        messenger.on<control::Terminate>([this](PeerId, const control::Terminate&) { ++terminations; });
        messenger.serve<control::Inspect>([this](PeerId, control::Inspect, const auto& reply) { reply(status); });
        // Rank 77,777 is in MPI_Recv, and all others are in MPI_Allreduce.
        messenger.serve<control::WatchRanks>([](PeerId, auto, const auto& reply) { reply(Stillness{}); });
        messenger.serve<control::GetStacks>([this](PeerId, auto, const auto& reply) {
            StackPicture own;
            for (const Rank rank : ranks) {
                const StackFrame call{rank == 77'777 ? "MPI_Recv" : "MPI_Allreduce", {}, "libmpi.so"};
                own.add({RankSet::of({rank}), {}, {call, {"main", "app.c:9", "app"}}});
            }
            if (samples) reply(own);
        });
    }

    static PeerTable::Options table_options(Rank id) {
        PeerTable::Options options;
        options.self = {step_id, peer_for_agent(id), step_secret};
        options.dialling = PeerTable::Dialling::always;
        options.limits = Limits::for_payloads_of(1U << 20U);
        options.locate = [](PeerId, const auto& done) { done(std::vector{Network::address_of(srun_host)}); };
        return options;
    }

    template <class Notice>
    void tell(const Notice& notice) {
        messenger.tell(coordinator_peer, notice);
    }

    template <class Request>
    void ask(
        const Request& request, Callback<typename Request::Reply> done = [](const auto&) {}) {
        messenger.ask(coordinator_peer, request, 1h, std::move(done));
    }

    void join() {
        control::Join message;
        message.addresses = transport->addresses();
        tell(message);
    }

    void end_ranks(Stage stage, int wait_status) {
        control::Progress ended;
        for (const Rank rank : ranks) ended.ranks.push_back({rank, stage, true, wait_status, 100});
        tell(ended);
    }

    std::span<const Rank> ranks;
    std::unique_ptr<Transport> transport;
    PeerTable table;
    Messenger messenger;
    control::NodeStatus status;
    int terminations = 0;
    bool samples = true;
};

struct Launch {
    Launch(uint32_t nodes, uint32_t ranks_per_node, bool in_use = true) : layout(block_layout(nodes, ranks_per_node)) {
        for (NodeId node = 0; node < nodes; ++node) {
            agents.push_back(std::make_unique<Puppet>(loop, network, layout, node));
            agents.back()->join();
            if (in_use) agents.back()->tell(control::InUse{});
        }
        scheduler.run_for(10ms);
    }

    // What srun exits with if Slurm now reports that every task has ended.
    int finish() {
        std::optional<int> exit_code;
        coordinator.finish([&] { exit_code = coordinator.arbiter().exit_code().code; });
        scheduler.run_for(2s);
        return MUST(exit_code);
    }

    const std::string& only_line() const {
        if (terminal.lines.size() != 1) FAIL("srun printed {}", test::show(terminal.lines));
        return terminal.lines.front();
    }

    Scheduler scheduler;
    Random random{1};
    Network network{scheduler, random, {}};
    SimLoop loop{scheduler};
    Layout layout;
    test::FakeSrun terminal{loop};
    std::unique_ptr<Transport> transport = network.transport(loop, srun_host);
    Coordinator coordinator{
        loop, *transport, terminal, {step_id, step_secret, layout, MUST(resolve_settings({}, {})), {1}, {}}};
    std::vector<std::unique_ptr<Puppet>> agents;
};

struct Work {
    uint64_t sent_bytes = 0;  // by the coordinator
    uint64_t events = 0;      // in the whole simulation
};

// Each node looks up its parent, and then either its ranks finish or all nodes report a failure at once.
Work work_for(uint32_t nodes, bool failing) {
    Launch launch(nodes, 4);
    uint32_t located = 0;
    for (NodeId node = 0; node < nodes; ++node) {
        launch.agents[node]->ask(control::Locate{node / 32}, [&, node](const auto& addresses) {
            CHECK_EQ(MUST(addresses), std::vector{Network::address_of(node / 32)});
            ++located;
        });
    }
    launch.scheduler.run_for(10ms);
    CHECK_EQ(located, nodes);

    for (const auto& agent : launch.agents)
        agent->end_ranks(failing ? Stage::connected : Stage::finalized, failing ? 1 << 8 : 0);
    launch.scheduler.run_for(10ms);
    for (const auto& agent : launch.agents) {
        CHECK_EQ(agent->terminations, failing ? 1 : 0);
        agent->table.leave(1s, [] {});
    }
    CHECK_EQ(launch.finish(), failing ? 1 : 0);
    CHECK_EQ(launch.terminal.lines.size(), failing ? 1 : 0);
    return {launch.network.sent_bytes(srun_host), launch.scheduler.steps()};
}

LARGE_TEST(the_coordinators_work_is_linear_in_nodes) {
    for (const bool failing : {false, true}) {
        const Work small = work_for(1000, failing);
        const Work large = work_for(10'000, failing);
        fmt::print("In a {} step of 1000 nodes the coordinator sent {} bytes, and in one of 10000, {}.\n",
                   failing ? "failing" : "healthy", small.sent_bytes, large.sent_bytes);
        CHECK_LE(large.sent_bytes, small.sent_bytes * 105 / 10);
        CHECK_LE(large.events, small.events * 105 / 10);
    }
}

TEST(a_crash_is_named_and_not_its_echoes) {
    Launch launch(4, 1);
    launch.agents[0]->tell(control::LinkLost{2, "Connection reset by peer"});
    launch.agents[1]->ask(control::Stranded{2, Activity::fence});
    launch.scheduler.run_for(100ms);
    launch.agents[2]->end_ranks(Stage::connected, SIGSEGV);
    launch.scheduler.run_for(1ms);
    launch.agents[3]->ask(control::Failed{"a consequence", 9, false});
    launch.scheduler.run_for(5s);
    CHECK_CONTAINS(launch.only_line(), "rank 2 on n2 was killed by signal 11");
    CHECK_EQ(launch.terminal.signals, std::vector{SIGKILL});
    CHECK_EQ(launch.finish(), 128 + SIGSEGV);
}

TEST(a_rank_that_ends_before_init_fails_only_a_step_that_waits_for_it) {
    Launch launch(4, 2);
    launch.agents[3]->end_ranks(Stage::launched, 0);
    launch.scheduler.run_for(1min);
    CHECK(launch.terminal.lines.empty());
    launch.agents[3]->ask(control::Stranded{7, Activity::fence});
    launch.scheduler.run_for(1ms);
    CHECK_CONTAINS(launch.only_line(), "rank 7 on n3 exited with code 0 before PMIx init");
    CHECK_EQ(launch.finish(), 1);
}

TEST(slurmctld_is_asked_once_about_a_failed_step_and_never_about_a_healthy_one) {
    Launch healthy(2, 1);
    healthy.agents[0]->ask(control::Overdue{{Activity::fence, RankSet::all(2), {}, 30'000}, {}});
    healthy.agents[0]->tell(control::Notice{"a notice"});
    healthy.scheduler.run_for(1min);
    for (const auto& agent : healthy.agents) agent->end_ranks(Stage::finalized, 0);
    CHECK_EQ(healthy.finish(), 0);
    CHECK_EQ(healthy.terminal.lines.size(), 2);
    CHECK_EQ(healthy.terminal.questions, 0);

    for (const int wait_status : {0, 3 << 8, SIGSEGV, SIGKILL}) {
        test::set_context(std::to_string(wait_status));
        Launch launch(3, 2);
        launch.agents[1]->end_ranks(Stage::connected, wait_status);
        launch.scheduler.run_for(700ms);
        launch.agents[0]->ask(control::Stranded{2, Activity::fence});
        launch.scheduler.run_for(1min);
        CHECK(launch.finish() != 0);
        CHECK_CONTAINS(launch.only_line(), " on n1 ");
        CHECK_EQ(launch.terminal.questions, 1);
    }
}

TEST(a_death_by_slurms_signal_is_not_blamed_while_slurmctld_is_silent) {
    for (const SlurmState answer : {SlurmState::ending, SlurmState::running}) {
        Launch launch(3, 1);
        launch.terminal.slurm.reset();
        launch.agents[1]->end_ranks(Stage::connected, 1 << 8);
        launch.agents[2]->end_ranks(Stage::connected, SIGTERM);
        launch.scheduler.run_for(5min);
        CHECK(launch.terminal.lines.empty() && launch.terminal.signals.empty());
        CHECK_EQ(launch.agents[0]->terminations, 0);
        launch.terminal.slurm = answer;
        launch.scheduler.run_for(15s);
        CHECK_EQ(launch.terminal.lines.size(), answer == SlurmState::running ? 1 : 0);
        CHECK_EQ(launch.agents[0]->terminations, answer == SlurmState::running ? 1 : 0);
    }
}

TEST(a_crash_is_told_while_slurmctld_is_silent_but_nobody_is_signalled) {
    for (const auto answer : {std::optional(SlurmState::ending), std::optional<SlurmState>()}) {
        Launch launch(2, 1);
        launch.terminal.slurm.reset();
        launch.agents[1]->end_ranks(Stage::connected, SIGSEGV);
        launch.scheduler.run_for(5s);
        CHECK_CONTAINS(launch.only_line(), "rank 1 on n1 was killed by signal 11");
        CHECK_EQ(launch.agents[0]->terminations, 0);
        launch.terminal.slurm = answer;
        launch.scheduler.run_for(10s);
        CHECK_EQ(launch.agents[0]->terminations, answer ? 0 : 1);
    }
}

TEST(in_a_grace_time_only_deaths_by_slurms_signal_are_left_to_slurm) {
    for (const Duration pause : {Duration(10ms), Duration(20s)}) {
        Launch launch(4, 1);
        launch.terminal.slurm = SlurmState::preempting;
        launch.agents[1]->end_ranks(Stage::connected, SIGTERM);
        launch.agents[2]->end_ranks(Stage::connected, 0);
        launch.scheduler.run_for(pause);
        CHECK(launch.terminal.lines.empty());
        launch.agents[0]->ask(control::Failed{"rank 0 aborted.", 7, false, 0});
        launch.scheduler.run_for(1s);
        CHECK_CONTAINS(launch.only_line(), "rank 0 aborted.");
        CHECK_EQ(launch.finish(), 7);
    }
}

TEST(ranks_that_ask_for_the_time_left_share_one_question_a_minute) {
    Launch launch(1, 1);
    launch.terminal.ends_at = launch.loop.now() + 1000s;
    TimeLeft time_left(launch.loop, launch.terminal);
    std::vector<uint32_t> answers;
    for (const Duration pause : {0s, 0s, 40s, 21s, 1s}) {
        time_left.ask([&](std::optional<uint32_t> seconds) { answers.push_back(MUST(seconds)); });
        if (pause > 0s) launch.scheduler.run_for(pause);
    }
    CHECK_EQ(answers, std::vector<uint32_t>{1000, 1000, 1000, 960, 939});
    CHECK_EQ(launch.terminal.questions, 2);
}

TEST(a_lost_link_with_no_better_cause_ends_the_step) {
    Launch launch(3, 1);
    launch.agents[1]->tell(control::LinkLost{2, "no\nroute"});
    launch.scheduler.run_for(1s);
    CHECK_CONTAINS(launch.only_line(), "the link from n1 to n2 failed (no\\nroute)");
    for (const auto& agent : launch.agents) CHECK_EQ(agent->terminations, 1);
}

TEST(a_lost_agent_ends_the_step_and_srun_within_5_s_once_the_step_uses_pmix) {
    Launch launch(3, 2, false);
    launch.agents[1].reset();
    launch.scheduler.run_for(1h);
    CHECK(launch.terminal.lines.empty() && launch.terminal.signals.empty());
    launch.agents[0]->tell(control::InUse{});
    launch.scheduler.run_for(5s);
    CHECK_CONTAINS(launch.only_line(), "lost the agent of ranks 2-3 on n1");
    CHECK_EQ(launch.terminal.abandoned_with, 1);
}

TEST(a_crashed_agents_memory_is_named_only_if_it_was_near_its_limit) {
    const auto line_for = [](uint32_t peak_mib, uint32_t limit_mib) {
        Launch launch(2, 1);
        launch.agents[0]->ask(control::AgentEnded{"n1", SIGSEGV, peak_mib, limit_mib});
        launch.scheduler.run_for(5s);
        return launch.only_line();
    };
    CHECK_CONTAINS(line_for(340, 356), "(Segmentation fault), having used 340 of the 356 MiB of memory that it may)");
    CHECK_CONTAINS(line_for(20, 356), "on n1 (it was killed by signal 11 (Segmentation fault)).");
    CHECK_CONTAINS(line_for(340, 0), "on n1 (it was killed by signal 11 (Segmentation fault)).");
}

TEST(notices_of_one_kind_do_not_silence_another) {
    Launch launch(20, 1);
    for (NodeId node = 0; node < 20; ++node)
        launch.agents[node]->tell(control::Notice{std::to_string(node), control::Notice::Kind::second_client});
    launch.scheduler.run_for(1s);
    launch.agents[0]->tell(control::Notice{"stuck", control::Notice::Kind::stuck_library});
    launch.scheduler.run_for(1min);
    CHECK_EQ(launch.terminal.lines.size(), 9);
    CHECK_EQ(launch.terminal.lines.back(), "step 7.0: stuck");
}

// Rank 0 has crashed, and its node takes 10 s to read a core file.
struct SlowCore {
    explicit SlowCore(int wait_status) {
        show_stack_of_crash(launch.coordinator, launch.terminal);
        launch.agents[0]->messenger.serve<control::GetCrash>([this](PeerId, control::GetCrash request, auto reply) {
            StackPicture picture;
            picture.add({RankSet::of({request.rank}), {}, {{"crash_here", "app.c:9", "app"}}});
            launch.loop.after(10s, [reply, picture] { reply(picture); });
        });
        crash(0, wait_status);
    }
    void crash(Rank rank, int wait_status) {
        RankState state{rank, Stage::connected, true, wait_status, 100};
        state.may_dump_core = true;
        launch.agents[0]->tell(control::Progress{{state}});
        launch.scheduler.run_for(10ms);
    }
    std::string said_by_the_end() {
        std::string said;
        launch.coordinator.finish([&] { said = join(launch.terminal.lines, "\n"); });
        launch.scheduler.run_for(1min);
        return said;
    }

    Launch launch{1, 2};
};

TEST(srun_waits_for_a_core_file_that_is_slow_to_read) {
    CHECK_CONTAINS(SlowCore(SIGSEGV | WCOREFLAG).said_by_the_end(), "crash_here");
}

TEST(a_rank_that_lost_the_race_for_the_core_file_is_shown_the_winners) {
    SlowCore step(SIGSEGV);
    step.crash(1, SIGSEGV | WCOREFLAG);
    const std::string said = step.said_by_the_end();
    CHECK(said.find("ulimit") == std::string::npos);
    CHECK_CONTAINS(said, "rank 1 on n0 crashed too, and its core file shows where it was:");
}

TEST(those_who_are_late_are_named_once_and_again_on_expiry) {
    Launch launch(4, 2);
    const control::Wait wait{Activity::fence, RankSet::all(8), {}, 30'000};
    launch.agents[0]->status.waits = {wait};
    launch.agents[1]->status.waits = {wait};
    launch.agents[1]->status.waits[0].missing_here = RankSet::of({3});
    launch.network.unplug(3);
    for (const NodeId node : {0, 1}) launch.agents[node]->ask(control::Overdue{wait, {}});
    launch.scheduler.run_for(5s);
    CHECK_CONTAINS(launch.only_line(), "waiting for ranks 3-7 on n1, n2, n3 (no word from n3) for 30 s");
    CHECK_EQ(launch.agents[0]->terminations, 0);

    launch.terminal.lines.clear();
    for (const NodeId node : {0, 1})
        launch.agents[node]->ask(control::Overdue{wait, control::TimeLimit{control::TimeLimit::Kind::setting, 35}});
    launch.scheduler.run_for(5s);
    CHECK_CONTAINS(launch.only_line(), "timed out waiting for ranks 3-7");
    CHECK_CONTAINS(launch.only_line(), "PMIxTimeout=35");
    CHECK_EQ(launch.agents[0]->terminations, 1);
}

TEST(a_lost_agent_whose_ranks_have_finalized_fails_only_those_who_need_its_data) {
    Launch launch(3, 1);
    launch.agents[1]->tell(control::Progress{{{1, Stage::finalized, false, {}, 100}}});
    launch.scheduler.run_for(1s);
    launch.agents[1].reset();
    launch.scheduler.run_for(1h);
    CHECK(launch.terminal.lines.empty());

    launch.agents[0]->tell(control::LinkLost{1, "the connection was closed"});
    launch.scheduler.run_for(1s);
    CHECK_CONTAINS(launch.only_line(), "lost the agent of rank 1 on n1");
}

TEST(nodes_must_agree_on_fault_tolerance) {
    Launch launch(2, 1);
    control::Join tolerant;
    tolerant.fault_tolerant = true;
    launch.agents[1]->tell(tolerant);
    launch.scheduler.run_for(1s);
    CHECK_CONTAINS(launch.only_line(), "the nodes disagree on PMIxFaultTolerance: n0 has no and n1 has yes");
}

TEST(a_call_that_is_held_without_a_verdict_ends_the_step) {
    Launch launch(2, 1);
    launch.agents[1]->tell(control::Unanswered{Activity::fence});
    launch.scheduler.run_for(1s);
    CHECK_CONTAINS(launch.only_line(), "a fence on n1 can never end, and no cause has been found for 60 s");
}

TEST(each_report_is_logged_with_what_became_of_it) {
    static std::string logged;
    log::direct_to([](log::Level, std::string_view line) { logged.append(line).append("\n"); }, log::Level::debug);
    Launch launch(3, 1);
    launch.agents[0]->tell(control::LinkLost{2, "no route"});
    launch.scheduler.run_for(1ms);
    launch.agents[2]->end_ranks(Stage::connected, SIGSEGV);
    launch.scheduler.run_for(1ms);
    launch.agents[1]->ask(control::Failed{"a consequence"});
    launch.scheduler.run_for(1ms);
    CHECK_CONTAINS(logged, "report from n0: no link to n2: no route\ncause is the candidate: no route\n");
    CHECK_CONTAINS(logged, "cause supersedes the candidate: rank 2 on n2 was killed by signal 11");
    CHECK_CONTAINS(logged, "cause taken: step 7.0: rank 2 on n2 was killed by signal 11");
    CHECK_CONTAINS(logged, "cause dropped, since the step is ending: a consequence");
}

TEST(a_node_speaks_only_for_its_own_ranks) {
    Launch launch(2, 1);
    launch.agents[0]->tell(control::Progress{{{1, Stage::connected, true, 0, 0}, {99, Stage::connected, true, 0, 0}}});
    launch.agents[0]->ask(control::Stranded{99, Activity::fence});
    launch.agents[0]->tell(control::LinkLost{99, ""});
    std::optional<Error> refusal;
    launch.agents[0]->ask(control::Locate{99}, [&](const auto& addresses) { refusal = ERROR_OF(addresses); });
    launch.scheduler.run_for(1min);
    CHECK(launch.terminal.lines.empty());
    CHECK_EQ(MUST(refusal).code, Errc::not_found);
}

// The peer table relies on this to tell a finished node from an unreachable one.
TEST(a_node_that_has_left_is_located_as_left) {
    Launch launch(2, 1);
    launch.agents[1]->table.leave(1s, [] {});
    launch.scheduler.run_for(1ms);
    std::optional<Error> refusal;
    launch.agents[0]->ask(control::Locate{1}, [&](const auto& addresses) { refusal = ERROR_OF(addresses); });
    launch.scheduler.run_for(1ms);
    CHECK_EQ(MUST(refusal).code, Errc::left);
}

std::vector<std::string> stacks_of(Launch& launch) {
    std::vector<std::string> lines;
    launch.coordinator.agents().inspect([&](const AgentLinks::Statuses& nodes) {
        collect_stacks(launch.coordinator, nodes,
                       [&](const StackPicture& all) { lines = all.describe(launch.layout, false); });
    });
    launch.scheduler.run_for(timing::inspection + timing::picture + 1s);
    return lines;
}

LARGE_TEST(a_deadlock_of_100000_ranks_reads_in_six_lines) {
    Launch launch(800, 125);
    const auto lines = stacks_of(launch);
    CHECK_EQ(lines.size(), 6);
    CHECK_EQ(lines[0], "  rank 77777 on n622");
    CHECK_CONTAINS(lines[1], "MPI_Recv");
    CHECK_CONTAINS(lines[3], "ranks 0-77776, 77778-99999 on n0, ");
}

TEST(a_node_that_sends_no_picture_costs_only_its_own_ranks) {
    Launch launch(3, 2);
    launch.agents[0]->samples = false;
    const auto lines = stacks_of(launch);
    CHECK_EQ(lines.at(0), "  ranks 0-1 on n0: no answer from its node");
    CHECK_EQ(lines.at(1), "  ranks 2-5 on n1, n2");
}

TEST(stacks_come_just_before_the_limit_that_is_then_in_force) {
    for (const auto& [first, changed] : {std::pair(60s, 60s), {60s, 120s}, {600s, 120s}, {3600s, 600s}}) {
        test::set_context(fmt::format("from {} s to {} s", first.count(), changed.count()));
        Launch launch(1, 1);
        const TimePoint start = launch.loop.now();
        launch.terminal.ends_at = start + first;
        const StackReports reports(launch.loop, launch.coordinator, launch.terminal, true);
        launch.scheduler.run_for(15s);
        CHECK_EQ(launch.terminal.questions, 0);
        launch.scheduler.run_for(10s);
        launch.terminal.ends_at = start + changed;
        launch.scheduler.run_for(changed - 25s - 32s);
        CHECK(launch.terminal.lines.empty());
        launch.scheduler.run_for(32s);
        CHECK_EQ(launch.terminal.lines.size(), 4);
        CHECK_CONTAINS(launch.terminal.lines.front(), "s before the time limit");
    }
}

}  // namespace
}  // namespace pmix_custom::sim
