// Trimming a rank's stack, and merging many.
#include "job/stacks.h"
#include "sampler/python.h"
#include "sampler/trimming.h"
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
    return {RankSet::of(std::move(ranks)), {}, {{function, {}, "app"}}, {}};
}

TEST(a_stack_runs_from_the_call_into_mpi_to_main) {
    const StackGroup group = sampler::trimmed({{"sched_yield", {}, "libc.so.6"},
                                               {"PMPI_Wait", "wait.c:9", "libmpi.so.40"},
                                               {"PMPI_Barrier", "barrier.c:7", "libmpi.so.40"},
                                               {"mpi_helper", "app.c:3", "app"},
                                               {"main", "app.c:8", "app"},
                                               {"_start", {}, "app"}},
                                              {}, true);
    CHECK_EQ(functions_of(group.frames), Names{"MPI_Barrier", "mpi_helper", "main"});
    CHECK_EQ(functions_of(group.inside), Names{"sched_yield", "PMPI_Wait"});
}

TEST(ranks_that_compute_in_one_function_are_alike_on_any_line) {
    const auto at_line = [](const char* source, bool running) {
        return sampler::trimmed({{"solve", source, "app"}}, {}, running).frames;
    };
    CHECK(at_line("app.c:1", true) == at_line("app.c:2", true));
    CHECK(at_line("app.c:1", false) != at_line("app.c:2", false));
}

TEST(pythons_frames_stand_for_the_interpreters) {
    const auto python = sampler::python_frames_in(
        "Process 7: python3 (x)\nPython v3.11.2 (/usr/bin/python3.11)\n\n"
        "Thread 7 (active)\n    step (my (new) model.py:12)\n"
        "Thread 9 (idle): \"Thread-1\"\n    wait (threading.py:320)\n",
        7);
    const StackGroup group = sampler::trimmed(
        {{"PMPI_Recv", {}, "libmpi.so.40"}, {"0x1f", {}, "MPI.so"}, {"PyObject_Call", {}, "python3.11"}}, python, true);
    CHECK_EQ(functions_of(group.frames), Names{"MPI_Recv", "step"});
    CHECK_EQ(group.frames.back().source, "my (new) model.py:12");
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
