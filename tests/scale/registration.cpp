// Times one real agent, with real libpmix, as it starts its part of a step far larger than any test cluster.
// This program stands in for srun, for slurmstepd and for the hooks of node 0's 128 tasks, and then runs as one rank.
//
//     tests/scale/registration AGENT RANKS...
#include <fcntl.h>
#include <pmix.h>
#include <poll.h>
#include <sys/wait.h>

#include <cstdio>
#include <filesystem>

#include "base/process.h"
#include "base/text.h"
#include "coordinator/coordinator_thread.h"
#include "job/environment.h"
#include "launch/datagram.h"
#include "protocol/launch.h"

namespace pmix_custom {
namespace {

constexpr uint32_t ranks_per_node = 128;
constexpr Duration patience = 120s;

template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

class NoSrun final : public BlockingSrun {
    void print(const std::string& message) override { std::fprintf(stderr, "%s\n", message.c_str()); }
    void pass_on_output(const std::string& /*text*/, bool /*is_error*/) override {}
    std::optional<uint32_t> seconds_left() override { return std::nullopt; }
    Result<Allocation> allocation() override { return fail("there is no Slurm"); }
    SlurmState state() override { return SlurmState::running; }
    void signal_step(int /*signal*/) override {}
    void abandon_step(int exit_code) override { _exit(exit_code); }
};

Layout block_layout(uint32_t ranks) {
    std::vector<std::string> names;
    std::vector<NodeId> nodes;
    for (Rank rank = 0; rank < ranks; ++rank) {
        if (rank % ranks_per_node == 0) names.push_back(fmt::format("node{:05}", names.size()));
        nodes.push_back(rank / ranks_per_node);
    }
    return must(Layout::make(names, nodes));
}

std::string peak_memory_of(pid_t pid) {
    const std::string status = must(read_file(fmt::format("/proc/{}/status", pid), 65536));
    return std::string(split(std::string_view(status).substr(status.find("VmHWM:")), " \t").at(1));
}

struct Answer {
    pid_t agent = 0;
    Environment environment;
};

// Calls as each task's hook would, and returns the last one's answer.
Answer call_as_tasks(const Fd& calls, StepId step, const std::string& ticket, uint32_t tasks) {
    const Fd mounts(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    std::vector<Fd> hooks;
    for (Rank rank = 0; rank < tasks; ++rank) {
        auto [ours, agents] = must(launch::socket_pair(SOCK_SEQPACKET));
        const int on = 1;
        setsockopt(ours.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
        must(launch::send_datagram(ours.get(), wire::encode(launch::TaskHello{ticket, {}, {0}}), {}, patience));
        must(launch::send_datagram(calls.get(), wire::encode(launch::TaskCall{step, rank, tasks, {}}),
                                   {agents.get(), mounts.get()}, patience));
        hooks.push_back(std::move(ours));
    }
    Answer last;
    for (const Fd& hook : hooks) {
        const launch::Datagram answer = must(launch::receive_datagram(hook.get(), patience));
        const auto reply = must(wire::decode<launch::TaskReply>(answer.content));
        if (reply.failure) throw std::runtime_error(*reply.failure);
        last = {answer.sender.value().pid, reply.set};
    }
    return last;
}

int be_a_rank(const std::string& expected_size) {
    pmix_proc_t job{};
    if (PMIx_Init(&job, nullptr, 0) != PMIX_SUCCESS) return 1;
    job.rank = PMIX_RANK_WILDCARD;
    pmix_value_t* size = nullptr;
    const bool right = PMIx_Get(&job, PMIX_JOB_SIZE, nullptr, 0, &size) == PMIX_SUCCESS &&
                       std::to_string(size->data.uint32) == expected_size;
    return PMIx_Finalize(nullptr, 0) == PMIX_SUCCESS && right ? 0 : 1;
}

double milliseconds_since(TimePoint began) {
    return milliseconds(std::chrono::steady_clock::now() - began);
}

double time_a_rank(const Environment& environment, uint32_t ranks) {
    const TimePoint began = std::chrono::steady_clock::now();
    const pid_t rank = must(start_process({"/proc/self/exe",
                                           {"registration", "--as-rank", std::to_string(ranks)},
                                           entries_of(environment),
                                           {-1, STDERR_FILENO, STDERR_FILENO}}));
    int status = 0;
    if (waitpid(rank, &status, 0) != rank || status != 0) throw std::runtime_error("a rank could not join the step");
    return milliseconds_since(began);
}

void measure(const std::string& agent_path, const std::string& directory, uint32_t ranks) {
    const StepId step{static_cast<uint32_t>(getpid()), ranks};
    const auto coordinator = must(CoordinatorThread::start(
        std::make_shared<NoSrun>(),
        {{step, crypto::random_secret(), block_layout(ranks), must(resolve_settings({}, {})), {}, {}},
         {},
         0,
         {},
         {},
         {}}));

    const auto calls = must(launch::socket_pair(SOCK_SEQPACKET));
    auto lifeline = must(launch::socket_pair(SOCK_STREAM));
    const auto exits = must(launch::socket_pair(SOCK_STREAM | SOCK_NONBLOCK));
    const int on = 1;
    setsockopt(calls[1].get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    const TimePoint began = std::chrono::steady_clock::now();
    must(start_process({agent_path,
                        {agent_path},
                        {},
                        {-1, STDERR_FILENO, STDERR_FILENO, calls[1].get(), lifeline[1].get(), exits[1].get(), -1}}));
    lifeline[1].reset();
    must(launch::receive_datagram(calls[0].get(), patience));
    const launch::SiteInfo site{
        "node00000", "127.0.0.1", "127.0.0.1", directory, directory, {}, {{"PMIxTransport", "relay"}}};
    must(launch::send_datagram(calls[0].get(), wire::encode(site), {}, patience));

    const Answer answer = call_as_tasks(calls[0], step, coordinator->ticket(), std::min(ranks, ranks_per_node));
    const double agent_ms = milliseconds_since(began);
    const double rank_ms = time_a_rank(answer.environment, ranks);
    fmt::print("{:>9} {:>12} {:>9.1f} {:>9.1f} {:>15}\n", ranks, coordinator->ticket().size(), agent_ms, rank_ms,
               peak_memory_of(answer.agent));

    // As fini() does. Without the farewell the agent would take us for orphaned tasks.
    must(write_all(lifeline[0], "."));
    shutdown(lifeline[0].get(), SHUT_WR);
    launch::await(lifeline[0].get(), POLLRDHUP, patience);
}

int run(const std::vector<std::string>& arguments) {
    if (arguments.size() < 3) throw std::runtime_error("usage: registration AGENT RANKS...");
    if (arguments[1] == "--as-rank") return be_a_rank(arguments[2]);
    // An agent that outlives us kills its tasks' process group, which must not be our caller's.
    setpgid(0, 0);
    std::string directory = std::filesystem::temp_directory_path() / "registration.XXXXXX";
    if (mkdtemp(directory.data()) == nullptr) throw std::runtime_error(errno_text(directory));
    fmt::print("{:>9} {:>12} {:>9} {:>9} {:>15}\n", "ranks", "ticket bytes", "agent ms", "rank ms", "peak memory KiB");
    for (size_t i = 2; i < arguments.size(); ++i) {
        measure(arguments[1], directory, parse_number<uint32_t>(arguments[i]).value_or(0));
    }
    std::filesystem::remove_all(directory);
    return 0;
}

}  // namespace
}  // namespace pmix_custom

int main(int /*argc*/, char** argv) {
    try {
        return pmix_custom::run(pmix_custom::strings_of(argv));
    } catch (const std::exception& error) {
        std::fprintf(stderr, "registration: %s\n", error.what());
        return 1;
    }
}
