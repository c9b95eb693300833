// What counts as proof that a rank is held, and the words for it.
#include "inspect/holds.h"

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>

#include "inspect/sampler/traffic.h"
#include "inspect/sampler/waits.h"
#include "inspect/sampler/watch.h"
#include "linux/process_state.h"
#include "loopback.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

std::string sentence_of(const std::vector<std::pair<Hold, std::vector<Rank>>>& all) {
    Holds holds;
    for (auto [hold, ranks] : all) {
        for (const Rank rank : ranks) {
            hold.ranks = RankSet::of({rank});
            holds.add(hold);
        }
    }
    return holds.sentence(MUST(Layout::make({"a", "b"}, {0, 0, 1, 1})));
}

TEST(the_rarest_hold_is_named_first) {
    const Hold reducing{Hold::Kind::call, "MPI_Allreduce"};
    CHECK_EQ(sentence_of({{reducing, {0, 1, 3}}, {{Hold::Kind::file, "a write to /x\033"}, {2}}}),
             "Rank 2 on b is asleep in a write to /x\\x1b, and the 3 others have not left MPI_Allreduce.");
    CHECK_EQ(sentence_of({{reducing, {0, 1, 2, 3}}}), "Ranks 0-3 on a, b have not left MPI_Allreduce.");
    CHECK_EQ(sentence_of({{reducing, {0}}, {{Hold::Kind::stopped}, {3}}}),
             "Rank 3 on b is stopped, and rank 0 on a has not left MPI_Allreduce.");
    CHECK_EQ(sentence_of({{{Hold::Kind::asleep, "poll", true}, {0, 0, 2}}, {{Hold::Kind::timer, {}, true}, {2}}}),
             "A worker of rank 2 on b is asleep, and 3 workers of ranks 0, 2 on a, b are asleep in poll.");
}

TEST(holds_are_bounded) {
    Holds holds;
    for (Rank rank = 0; rank < 1000; ++rank)
        holds.add({Hold::Kind::file, std::to_string(rank), false, RankSet::of({rank})});
    CHECK(holds.valid_for(1000) && !holds.valid_for(999));
    CHECK_EQ(holds.all().back().count, 1000 - Holds::max_places);
}

TEST(only_a_call_into_a_library_that_waits_can_hold_a_thread) {
    using sampler::Waiting;
    const StackFrame own{"solve", {}, "app", true};
    const StackFrame start{"start_thread", {}, "libc.so.6"};
    const StackFrame reduce{"PMPI_Allreduce", {}, "libmpi.so.40"};
    const StackFrame progress{"progress", {}, "libucp.so.0"};
    CHECK_EQ(Waiting::in({progress, reduce, {"mpi_allreduce_", {}, "libmpi_mpifh.so"}, own, start}).call, 1U);
    CHECK_EQ(Waiting::in({{"poll", {}, "app", true}, {"PMPI_Recv", {}, "app", true}, own, start}).call, 1U);
    CHECK_EQ(Waiting::in({{"dgemm", {}, "libopenblas.so.0"}, own, start}).call, std::nullopt);
    CHECK_EQ(Waiting::in({{"run", {}, "libmpi_solver.so"}, own, start}).call, std::nullopt);
    CHECK_EQ(Waiting::in({own, progress, reduce, own, start}).call, std::nullopt);
    const Waiting proxy = Waiting::in({{"proxy", {}, "libnccl.so.2"}, start});
    CHECK(proxy.serves_library && !proxy.call && !proxy.runs_program);
}

TEST(the_bytes_of_the_named_sockets_are_counted) {
    const auto [sender, receiver] = test::Loopback();
    std::string bytes(1000, 'x');
    CHECK_EQ(send(sender.get(), bytes.data(), bytes.size(), 0), 1000);
    CHECK_EQ(recv(receiver.get(), bytes.data(), bytes.size(), MSG_WAITALL), 1000);
    struct stat file {};
    CHECK_EQ(fstat(receiver.get(), &file), 0);
    CHECK_EQ(MUST(sampler::tcp_bytes({file.st_ino})), 1000U);
    CHECK_EQ(MUST(sampler::tcp_bytes({})), 0U);
}

TEST(the_bytes_of_all_rdma_ports_are_counted) {
    const auto devices = std::filesystem::temp_directory_path() / fmt::format("pmix_custom-ports.{}", getpid());
    for (const char* counter : {"mlx5_0/ports/1/counters/port_xmit_data", "mlx5_0/ports/2/counters/port_rcv_data",
                                "efa_0/ports/1/hw_counters/rx_bytes"}) {
        std::filesystem::create_directories((devices / counter).parent_path());
        std::ofstream(devices / counter) << "100\n";
    }
    const uint64_t bytes = sampler::rdma_bytes(devices);
    std::filesystem::remove_all(devices);
    CHECK_EQ(bytes, 900U);
}

// The first check of a process that wakes up all the time, and whose child does `in_child` for ever.
Stillness check_of_poller(void (*in_child)()) {
    const auto start = [](const std::function<void()>& body) {
        const pid_t pid = fork();
        if (pid != 0) return pid;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(STDIN_FILENO);
        for (body();;) usleep(100'000);
    };
    const pid_t parent = start([&] { start(in_child); });
    const auto child = [parent] { return process_state::family_of(parent).back(); };
    while (child() == parent || process_state::usage_of(child()).value().state != 'S') usleep(1000);
    Stillness first;
    try {
        sampler::watch_all({{0, parent}, {0, child()}}, [](const Stillness& outcome) { throw Stillness(outcome); });
    } catch (const Stillness& outcome) {
        first = outcome;
    }
    kill(parent, SIGKILL);
    waitpid(parent, nullptr, 0);
    return first;
}

TEST(a_process_that_polls_is_held_only_if_its_worker_is) {
    const Stillness stuck = check_of_poller([] { pause(); });
    CHECK_EQ(stuck.reason, "");
    CHECK_CONTAINS(stuck.holds.sentence(MUST(Layout::make({"a"}, {0}))), "A worker of rank 0 on a is asleep");
    const Stillness idle = check_of_poller([] {
        std::array<int, 2> ends{};
        if (pipe(ends.data()) == 0 && read(ends[0], ends.data(), 1) < 0) _exit(1);
    });
    CHECK(idle.verdict == Stillness::Verdict::unknown);
    CHECK_CONTAINS(idle.reason, "wakes up");
}

}  // namespace
}  // namespace pmix_custom
