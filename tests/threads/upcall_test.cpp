// The handoff between libpmix's thread and the loop's, with two real nodes, a real coordinator and real clients.
#include <hwloc.h>
#include <sys/wait.h>

#include <filesystem>

#include "agent/node_runtime.h"
#include "agent/peer_transport.h"
#include "coordinator/coordinator.h"
#include "linux/datagram.h"
#include "support/check.h"
#include "support/fake_srun.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {
namespace {

Layout two_by_two() {
    return MUST(Layout::make({"a", "b"}, {0, 0, 1, 1}));
}

std::string this_machine() {
    hwloc_topology_t machine = nullptr;
    char* xml = nullptr;
    int size = 0;
    CHECK(hwloc_topology_init(&machine) == 0 && hwloc_topology_load(machine) == 0 &&
          hwloc_topology_export_xmlbuffer(machine, &xml, &size, 0) == 0);
    std::string copy(xml);
    hwloc_free_xmlbuffer(machine, xml);
    hwloc_topology_destroy(machine);
    return copy;
}

// Starts a task that waits in its hook, as under slurmstepd.
Hook start_task(Rank rank, std::string_view script) {
    auto sockets = MUST(socket_pair(SOCK_SEQPACKET));
    const pid_t pid = fork();
    if (pid == 0) {
        sockets[0].reset();
        const Datagram datagram = MUST(receive_datagram(sockets[1].get(), 1min));
        const auto reply = MUST(wire::decode<launch::TaskReply>(datagram.content));
        for (const auto& [name, value] : reply.set) setenv(name.c_str(), value.c_str(), 1);
        execlp("sh", "sh", "-c", fmt::format("exec '{}' {}", PMIX_SCRIPT, script).c_str(), nullptr);
        _exit(127);
    }
    Hook hook;
    hook.call.rank = rank;
    hook.task.pid = pid;
    hook.socket = std::move(sockets[0]);
    return hook;
}

// Exits with the number of tasks that failed. ThreadSanitizer's own exit code is 66.
[[noreturn]] void be_node(NodeId self, const Ticket& ticket, const std::string& directory, std::string_view script,
                          KeyValues mpi_conf) {
    mpi_conf["PMIxNetwork"] = "lo";
    const Step step{ticket.step, two_by_two(), MUST(resolve_settings(mpi_conf, {})), self, 4, {}, {}, {1}};
    std::vector<Hook> hooks;
    for (const Rank rank : step.local_ranks()) hooks.push_back(start_task(rank, script));

    const auto loop = MUST(EventLoop::create());
    JobClock clock(*loop);
    launch::SiteInfo site;
    site.node_address = "127.0.0.1";
    TcpTransport control(*loop, 60s);
    Uplink uplink(*loop, clock, control, ticket,
                  {fmt::format("127.0.0.1:{}", ticket.port), peer_for_agent(step.local_ranks().front()), 30s});
    Action leave;
    NodeRanks node_ranks = MUST(NodeRanks::claim(step.id.job, hooks.size()));
    const std::vector<uint32_t> numbers = node_ranks.numbers();
    NodeRuntime runtime({*loop, clock, uplink, step, MUST(open_transport(*loop, step, site, uplink)),
                         std::move(node_ranks), site.node_address, ticket.secret, false, false, loop->now(),
                         [&] { leave(); }});
    leave = [&] { runtime.leave([&] { loop->stop(); }); };

    std::filesystem::create_directory(directory);
    auto topology = MUST(pmix::Topology::load(this_machine(), {}, {}));
    MUST(runtime.start({directory, directory, directory, std::move(topology), {}, numbers}));
    for (Hook& hook : hooks) runtime.admit(std::move(hook));
    MUST(loop->run());

    int failures = 0;
    for (int status = 0; wait(&status) > 0;) failures += status == 0 ? 0 : 1;
    _exit(failures);
}

// Returns what srun would print.
std::string run_step(std::string_view script, int most_failures_per_node, const KeyValues& mpi_conf = {}) {
    const auto loop = MUST(EventLoop::create());
    TcpTransport transport(*loop, 60s);
    Ticket ticket;
    ticket.secret = crypto::random_secret();
    ticket.port = MUST(transport.listen({}, 2, {}));
    test::FakeSrun terminal(*loop);
    const Coordinator coordinator(*loop, transport, terminal,
                                  {ticket.step, ticket.secret, two_by_two(), MUST(resolve_settings({}, {})), {1}, {}});

    std::string directory = std::filesystem::temp_directory_path() / "upcall_test.XXXXXX";
    CHECK(mkdtemp(directory.data()) != nullptr);
    auto lifeline = MUST(socket_pair(SOCK_STREAM));
    for (const NodeId node : {0, 1}) {
        if (fork() == 0) be_node(node, ticket, fmt::format("{}/{}", directory, node), script, mpi_conf);
    }
    lifeline[1].reset();
    const auto nodes_ended = loop->when_readable(lifeline[0].get(), [&] { loop->stop(); });
    MUST(loop->run());
    std::filesystem::remove_all(directory);
    for (int status = 0; wait(&status) > 0;) {
        CHECK(WIFEXITED(status));
        CHECK_LE(WEXITSTATUS(status), most_failures_per_node);
    }
    return join(terminal.lines, "\n");
}

TEST(fences_and_gets_cross_threads) {
    CHECK_EQ(run_step("init put=far/100 fence fetch=far/100 "
                      "repeat=50 put=near/1000 icollect wait expect=near/1000 fence end finalize",
                      0),
             "");
}

TEST(the_watchdog_looks_into_libpmix_while_ranks_wait) {
    // Only libpmix knows which of the first node's two ranks is missing.
    CHECK_CONTAINS(run_step("init 1:hang fence", 2, {{"PMIxTimeout", "2"}}), "timed out waiting for rank 1 on a,");
}

TEST(an_abort_crosses_threads) {
    CHECK_CONTAINS(run_step("init fence 2:abort=5/enough fence", 2), "enough");
}

TEST(a_lost_client_crosses_threads) {
    CHECK_CONTAINS(run_step("init fence 3:exit=3 fence", 2), "rank 3 on b");
}

}  // namespace
}  // namespace pmix_custom
