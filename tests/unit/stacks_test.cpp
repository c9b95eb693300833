// Trimming a rank's stack, and merging many.
#include "inspect/stacks.h"
#include "base/text.h"
#include "inspect/sampler/python.h"
#include "inspect/sampler/symbols.h"
#include "inspect/sampler/trimming.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

using Names = std::vector<std::string>;

Names functions_of(const std::vector<StackFrame>& frames) {
    Names names;
    for (const StackFrame& frame : frames) names.push_back(frame.function);
    return names;
}

StackGroup group_in(const std::string& function, std::vector<Rank> ranks) {
    StackGroup group = StackGroup::unseen(RankSet::of(std::move(ranks)), {});
    group.frames = {{function, {}, "app"}};
    return group;
}

// A thread other than the main one, whose `frames` lie between the C library's.
StackGroup thread_in(std::vector<StackFrame> frames, bool is_running = false) {
    frames.insert(frames.end(), {{"start_thread", {}, "libc.so.6"}, {"clone3", {}, "libc.so.6"}});
    return sampler::trimmed({std::move(frames), is_running, false});
}

TEST(a_stack_runs_from_the_call_into_mpi_to_main) {
    const StackGroup group = sampler::trimmed({{{"sched_yield", {}, "libc.so.6"},
                                                {"PMPI_Wait", "wait.c:9", "libmpi.so.40"},
                                                {"PMPI_Barrier", "barrier.c:7", "libmpi.so.40"},
                                                {"ompi_barrier_f", {}, "libmpi_mpifh.so.40"},
                                                {"mpi_helper", "app.c:3", "app"},
                                                {"main", "app.c:8", "app"},
                                                {"_start", {}, "app"}},
                                               true});
    CHECK_EQ(functions_of(group.frames), Names{"MPI_Barrier", "mpi_helper", "main"});
    CHECK_EQ(functions_of(group.inside), Names{"sched_yield", "PMPI_Wait"});
}

TEST(ranks_that_compute_in_one_function_are_alike_on_any_line) {
    const auto at_line = [](const char* source, bool running) {
        return sampler::trimmed({{{"solve", source, "app"}}, running}).frames;
    };
    CHECK(at_line("app.c:1", true) == at_line("app.c:2", true));
    CHECK(at_line("app.c:1", false) != at_line("app.c:2", false));
    const StackGroup inlined =
        sampler::trimmed({{{"norm", "vec.h:4", "app"}, {"solve", "app.c:3", "app"}}, true, true, true, 1});
    CHECK(inlined.frames == at_line("app.c:1", true));
    CHECK_EQ(functions_of(inlined.inside), Names{"norm", "solve"});
}

TEST(a_stack_that_ends_early_says_so) {
    CHECK_CONTAINS(sampler::trimmed({{{"solve", {}, "app"}}, false, true, false}).note, "without stopping it");
    CHECK_EQ(sampler::trimmed({{{"main", {}, "app"}}, false, true, false}).note, "");
}

TEST(only_threads_without_work_are_idle) {
    using enum StackGroup::Doing;
    const StackFrame work{"work", "app.c:3", "app"};
    CHECK(thread_in({{"pthread_cond_wait", {}, "libc.so.6"}, work}).doing == idle);
    CHECK(thread_in({{"poll", {}, "libc.so.6"}, {"progress", {}, "libmpi.so.40"}}).doing == idle);
    CHECK(thread_in({{"0x1f", {}, "libgomp.so.1"}}, true).doing == idle);
    CHECK(thread_in({{"pthread_mutex_lock", {}, "libc.so.6"}, work}).doing == waiting);
    CHECK(thread_in({{"poll", {}, "libc.so.6"}, {"PMPI_Recv", {}, "libmpi.so.40"}, work}).doing == in_mpi);
    CHECK(thread_in({work}, true).doing == computing);
}

TEST(idle_threads_are_counted_unless_some_rank_lacks_them) {
    StackPicture picture;
    const auto add = [&](Rank rank, StackGroup group) {
        group.ranks = RankSet::of({rank});
        group.command = "app";
        picture.add(group);
    };
    for (const Rank rank : {0, 1}) add(rank, sampler::trimmed({{{"main", "app.c:1", "app"}}}));
    for (const Rank rank : {0, 0, 1, 1}) add(rank, thread_in({{"pool", "app.c:2", "app"}}));
    add(1, thread_in({{"odd", "app.c:3", "app"}}));
    const Layout layout = MUST(Layout::make({"a"}, {0, 0}));
    CHECK_EQ(picture.describe(layout, false),
             Names{"  ranks 0-1 on a (app)", "    main  app.c:1", "  rank 1 on a (app, another thread)",
                   "    odd  app.c:3", "  and 4 idle threads"});
    CHECK_EQ(picture.describe(layout, true).at(4), "  ranks 0-1 on a (app, 4 other threads)");
}

TEST(names_are_short) {
    const std::map<std::string, std::string> names{
        {"_ZNK6solver4GridILi3EE5sweepIdEEvRSt6vectorIT_SaIS4_EE", "solver::Grid::sweep"},
        {"_ZN12_GLOBAL__N_18exchangeEi.constprop.0", "exchange"},
        {"_ZN2ns12_GLOBAL__N_11fEv", "ns::f"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda#1}::operator()"},
        {"_ZZNK1A1fEvENKUlvE_clEv", "A::f::{lambda#1}::operator()"},
        {"_ZlsRSoRK1A", "operator<<"},
        {"_Znwm", "operator new"},
        {"_Z4nameB5cxx11v", "name"},
        {"_Z5sweepPdi._omp_fn.0", "sweep._omp_fn.0"},
        {"__halo_mod_MOD_exchange", "halo_mod::exchange"},
        {"halo_mod_mp_exchange_", "halo_mod::exchange"},
        {"_QMhalo_modPexchange", "halo_mod::exchange"},
        {"pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"},
        {"_Znonsense", "_Znonsense"},
    };
    for (const auto& [symbol, name] : names) CHECK_EQ(sampler::short_name(symbol), name);
}

TEST(pythons_frames_stand_for_the_interpreters) {
    const sampler::PythonStacks python(
        "Process 7: python3 (x)\nPython v3.11.2 (/usr/bin/python3.11)\n\n"
        "Thread 7 (active)\n    step (my (new) model.py:12)\n"
        "Thread 0x7F0000001700 (idle): \"Thread-1\"\n    wait (threading.py:320)\n");
    const sampler::RawStack native{
        {{"PMPI_Recv", {}, "libmpi.so.40"}, {"0x1f", {}, "MPI.so"}, {"PyObject_Call", {}, "python3.11"}}, true};
    const StackGroup group = sampler::trimmed(native, python.frames_of(7, true, 0));
    CHECK_EQ(functions_of(group.frames), Names{"MPI_Recv", "step"});
    CHECK_EQ(group.frames.back().source, "my (new) model.py:12");
    CHECK_EQ(functions_of(python.frames_of(9, false, 0x7F0000000100)), Names{"wait"});

    const StackGroup hinted = sampler::trimmed(native, fail("install it"));
    CHECK_EQ(functions_of(hinted.frames), Names{"MPI_Recv"});
    CHECK_EQ(hinted.note, "install it");
}

TEST(a_stack_that_is_cut_keeps_the_users_own_frames) {
    std::string dump = "Thread 7 (idle)\n";
    for (int depth = 0; depth < 100; ++depth) {
        const bool is_own = depth == 30 || depth == 70;
        dump += fmt::format("    f{} ({}:1)\n", depth, is_own ? "/home/u/train.py" : "/env/site-packages/torch/nn.py");
    }
    StackGroup group = sampler::trimmed({{{"eval", {}, "python3"}}}, sampler::PythonStacks(dump).frames_of(7, true, 0));
    group.ranks = RankSet::of({0});
    StackPicture picture;
    picture.add(group);
    CHECK(picture.valid_for(1));
    CHECK_EQ(functions_of(shortened(group.frames, 9)),
             Names{"f0", "f1", "f2", "...", "f30", "...", "f70", "...", "f99"});
    const std::string text = join(picture.describe(MUST(Layout::make({"a"}, {0})), false), "\n");
    CHECK_CONTAINS(text, "torch/nn.py:1\n    ...\n    f30  train.py:1\n    ...\n    f70  train.py:1");
}

TEST(other_threads_crowd_out_no_main_thread) {
    StackPicture picture;
    picture.add(group_in("culprit", {0, 1}));
    picture.add(group_in("common", {2, 3, 4}));
    for (int kind = 0; kind < 300; ++kind) {
        StackGroup other = group_in(std::to_string(kind), {0});
        other.is_main_thread = false;
        picture.add(other);
    }
    CHECK(picture.valid_for(5));
    const Names lines = picture.describe(MUST(Layout::make({"a"}, std::vector<NodeId>(5))), false);
    CHECK_EQ(Names(lines.begin(), lines.begin() + 4),
             Names{"  ranks 0-1 on a", "    culprit  app", "  ranks 2-4 on a", "    common  app"});
    CHECK_EQ(lines.back(), "  and 122 more groups of other threads");
}

TEST(too_many_groups_keep_the_smallest_the_largest_and_every_rank) {
    StackPicture picture;
    picture.add(group_in("common", {0, 1, 2, 3}));
    for (Rank rank = 4; rank < 2004; rank += 2) picture.add(group_in(std::to_string(rank), {rank, rank + 1}));
    picture.add(group_in("culprit", {2004}));
    CHECK(picture.valid_for(2005));
    CHECK(picture.ranks() == RankSet::all(2005));
    CHECK_EQ(picture.groups().front().frames.front().function, "culprit");
    CHECK(std::ranges::any_of(picture.groups(), [](const auto& group) { return group.ranks == RankSet::all(4); }));
    CHECK_EQ(picture.describe(MUST(Layout::make({"a"}, std::vector<NodeId>(2005))), false).size(), 12);
}

}  // namespace
}  // namespace pmix_custom
