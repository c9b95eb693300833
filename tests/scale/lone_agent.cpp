#include "scale/lone_agent.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <cstdio>
#include <filesystem>

#include "base/process.h"
#include "base/text.h"
#include "job/environment.h"
#include "linux/datagram.h"
#include "linux/process_state.h"
#include "protocol/launch.h"
#include "support/fake_srun.h"

namespace pmix_custom::scale {
namespace {

constexpr Duration patience = 120s;

struct NoSrun final : test::FakeSrun {
    using FakeSrun::FakeSrun;
    void print(const std::string& message) override { std::fprintf(stderr, "%s\n", message.c_str()); }
    void abandon_step(int exit_code) override { _exit(exit_code); }
};

void receive_credentials(const Fd& socket) {
    const int on = 1;
    setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

Environment await_variables(const Fd& hook) {
    const Datagram answer = must(receive_datagram(hook.get(), patience));
    auto reply = must(wire::decode<launch::TaskReply>(answer.content));
    if (reply.failure) throw std::runtime_error(*reply.failure);
    return std::move(reply.set);
}

[[noreturn]] void become_rank(std::vector<std::string> arguments, const Environment& environment, int link) {
    arguments.insert(arguments.begin(), "rank");
    if (dup2(link, STDIN_FILENO) >= 0 && dup2(link, STDOUT_FILENO) >= 0)
        execve("/proc/self/exe", CStrings(std::move(arguments)).get(), CStrings(entries_of(environment)).get());
    _exit(127);
}

}  // namespace

Layout block_layout(uint32_t ranks) {
    std::vector<std::string> names;
    std::vector<NodeId> nodes;
    for (Rank rank = 0; rank < ranks; ++rank) {
        if (rank % ranks_per_node == 0) names.push_back(fmt::format("node{:05}", names.size()));
        nodes.push_back(rank / ranks_per_node);
    }
    return must(Layout::make(names, nodes));
}

double milliseconds_since(TimePoint began) {
    return milliseconds(std::chrono::steady_clock::now() - began);
}

LoneAgent::LoneAgent(const std::string& program, const Layout& layout, const KeyValues& mpi_conf)
    : step_{static_cast<uint32_t>(getpid()), crypto::random_below(1U << 20U)},
      ranks_(layout.size()),
      tasks_(static_cast<uint32_t>(layout.ranks_on(0).size())),
      directory_(std::filesystem::temp_directory_path() / "lone_agent.XXXXXX"),
      coordinator_(must(CoordinatorThread::start(
          [](EventLoop& loop) { return std::make_unique<NoSrun>(loop); },
          {{step_, crypto::random_secret(), layout, must(resolve_settings(mpi_conf, {})), {}, {}}, {}, {}, {}, {}}))),
      calls_(must(socket_pair(SOCK_SEQPACKET))),
      lifeline_(must(socket_pair(SOCK_STREAM))),
      exits_(must(socket_pair(SOCK_STREAM | SOCK_NONBLOCK))) {
    if (mkdtemp(directory_.data()) == nullptr) throw std::runtime_error(errno_text(directory_));
    for (const Fd& end : calls_) receive_credentials(end);
    const launch::SiteInfo site{layout.name_of(0), "127.0.0.1", "127.0.0.1", directory_, {}, mpi_conf};
    const Fd instructions =
        must(file_in_memory("", wire::encode(launch::Instructions{site, ticket()}).flatten().view()));
    const std::vector descriptors{
        -1, STDERR_FILENO, STDERR_FILENO, calls_[1].get(), lifeline_[1].get(), exits_[1].get(), instructions.get()};
    const std::string keeper = std::filesystem::path(program).replace_filename("pmix-custom-keeper");
    must(start_process({keeper, {keeper, program}, {}, descriptors}));
    lifeline_[1].reset();
    keeper_ = must(receive_datagram(calls_[0].get(), patience)).sender.value().pid;
    must(send_datagram(calls_[0].get(), wire::encode(launch::KeeperOrder{directory_}), {}, patience));
}

// As fini() does. Without the farewell the agent would take us for orphaned tasks.
LoneAgent::~LoneAgent() {
    if (write_all(lifeline_[0], ".")) shutdown(lifeline_[0].get(), SHUT_WR);
    await(lifeline_[0].get(), POLLRDHUP, patience);
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
}

Fd LoneAgent::call_as_hook(Rank rank) const {
    const Fd mounts(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    auto [ours, agents] = must(socket_pair(SOCK_SEQPACKET));
    must(send_datagram(ours.get(), wire::encode(launch::TaskHello{ticket(), {}, {0}}), {}, patience));
    must(send_datagram(calls_[0].get(), wire::encode(launch::TaskCall{step_, rank, tasks_, ranks_}),
                       {agents.get(), mounts.get()}, patience));
    return std::move(ours);
}

std::vector<Environment> LoneAgent::start_tasks() const {
    std::vector<Fd> hooks(tasks_);
    for (Rank rank = 0; rank < tasks_; ++rank) hooks[rank] = call_as_hook(rank);
    std::vector<Environment> environments(tasks_);
    std::ranges::transform(hooks, environments.begin(), await_variables);
    return environments;
}

std::vector<pid_t> LoneAgent::start_ranks(const std::vector<std::string>& arguments, int link) const {
    std::vector<pid_t> ranks(tasks_);
    for (Rank rank = 0; rank < tasks_; ++rank) {
        ranks[rank] = fork();
        if (ranks[rank] < 0) throw std::runtime_error(errno_text("fork"));
        // An exception must not run this process's copy of our destructor.
        const auto be_task = [&]() noexcept {
            if (char go = 0; read(link, &go, 1) != 1) _exit(1);
            become_rank(arguments, await_variables(call_as_hook(rank)), link);
        };
        if (ranks[rank] == 0) be_task();
    }
    return ranks;
}

double LoneAgent::peak_mib() const {
    const pid_t agent = process_state::Children(keeper_).now().value().at(0);
    const uint64_t kib = process_state::peak_memory_kib(agent);
    if (kib == 0) throw std::runtime_error("the agent has gone");
    return static_cast<double>(kib) / 1024;
}

pid_t start_rank(std::vector<std::string> arguments, const Environment& environment) {
    arguments.insert(arguments.begin(), "rank");
    return must(start_process({"/proc/self/exe", arguments, entries_of(environment), {-1, -1, STDERR_FILENO}})).pid();
}

void await_rank(pid_t rank) {
    int status = 0;
    if (waitpid(rank, &status, 0) != rank || status != 0) throw std::runtime_error("a rank failed");
}

int run_benchmark(char** argv, int (*run)(const std::vector<std::string>& arguments)) {
    try {
        // An agent that outlives us kills its tasks' process group, which must not be our caller's.
        setpgid(0, 0);
        return run(strings_of(argv));
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
        return 1;
    }
}

}  // namespace pmix_custom::scale
