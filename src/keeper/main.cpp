// pmix-custom-keeper: all that a step does as root outside slurmstepd. An audit starts here.
//
//     pmix-custom-keeper AGENT
//
// The keeper learns from the kernel whose step this is, makes the step's directory and cgroups, and starts the agent as
// that user. It stays root so that nothing is left however the step ends, since the user can stop or kill the agent,
// and slurmstepd can die. Its inputs come from slurmstepd, the kernel and root's own files, and none from the user.
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "base/text.h"
#include "base/wire.h"
#include "keeper/job_cgroup.h"
#include "keeper/step_resources.h"
#include "keeper/topology_cache.h"
#include "linux/cgroup.h"
#include "linux/datagram.h"
#include "linux/process_state.h"
#include "protocol/slurmd_log.h"
#include "protocol/timing.h"

namespace pmix_custom::keeper {
namespace {

// The node's first task to reach its hook. Its call stays in the socket, for the agent to answer.
struct FirstTask {
    StepId step;
    pid_t pid = 0;
    User user;
    Fd mounts;
};

// proctrack/linuxproc would send a descendant of slurmstepd the user's signals, and kill it before fini().
void leave_process_tree() {
    const pid_t child = fork();
    if (child > 0) _exit(0);
    if (child < 0 || setsid() < 0 || chdir("/") != 0) throw std::runtime_error(errno_text("can't leave slurmstepd"));
}

void close_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
    for (const std::filesystem::path& entry : entries_of("/proc/self/fd")) {
        if (const int fd = parse_number<int>(entry.filename().native()).value_or(-1); fd >= first) close(fd);
    }
}

// The agent inherits all of this.
void prepare_process() {
    close_from(launch::directory_fd);
    // These numbers are kept free for the descriptors that the agent is to get.
    for (int fd = launch::directory_fd; fd < launch::first_free_fd; ++fd) dup3(STDIN_FILENO, fd, O_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    umask(077);
    // RDMA pins memory. Stock's server is root and has no limit on that, and the job's memory limit still holds.
    const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
    setrlimit(RLIMIT_MEMLOCK, &unlimited);
}

// Nothing if Slurm has given the step up on this node, as when it can't open a task's output.
std::optional<FirstTask> await_first_task() {
    auto call = peek_at_datagram(launch::calls_fd, no_deadline);
    if (!call || !call->sender || call->descriptors.size() != 2) return std::nullopt;
    return FirstTask{wire::Reader(call->content).read<launch::TaskCall>().step, call->sender->pid,
                     User::of(*call->sender), std::move(call->descriptors[1])};
}

// The step's CPUs or NUMA nodes, as a list such as "0-3,8". Empty if no cgroup limits them.
std::string allowed(const std::optional<Cgroup>& cpuset, std::string_view what) {
    if (!cpuset) return {};
    const std::string file = cpuset->is_v1 ? fmt::format("cpuset.{}", what) : fmt::format("cpuset.{}.effective", what);
    return std::string(trim(read_file(cpuset->directory / file, 65536).value_or("")));
}

// The agent would inherit slurmd's protection from the OOM killer. In the job's cgroup it is to be as any of the tasks,
// and outside it the kernel should take the agent before any daemon.
void charge_to_job(const std::vector<std::string>& cgroups) {
    for (const std::string& cgroup : cgroups) {
        if (const Result<> entered = job_cgroup::enter(cgroup); !entered)
            log::info("the agent is outside one of the job's cgroups: {}", entered.error().message);
    }
    const std::string charged = Cgroup::of(getpid(), "memory").value_or(Cgroup()).directory;
    static_cast<void>(write_to("/proc/self/oom_score_adj", std::ranges::count(cgroups, charged) > 0 ? "0" : "500"));
}

// Tells every task why it can't start, until slurmstepd hangs up.
void refuse_every_task(const std::string& reason, std::string_view what_to_check) {
    log::error("can't start the step: {}", reason);
    launch::TaskReply reply;
    reply.failure = fmt::format("{}. Ask the administrator to check {} and the slurmd log", reason, what_to_check);
    while (const auto call = receive_datagram(launch::calls_fd, no_deadline)) {
        if (call->descriptors.empty()) continue;
        // The task's hello is dropped unread, since a socket that is closed with input in it would lose the reply.
        recv(call->descriptors[0].get(), nullptr, 0, MSG_DONTWAIT);
        static_cast<void>(send_datagram(call->descriptors[0].get(), wire::encode(reply), {}, {}));
    }
}

// Reads the limit from /proc, because prlimit needs a capability that a slurmd in a container lacks.
uint64_t memory_limit_mib(pid_t agent) {
    const std::string limits = read_file(fmt::format("/proc/{}/limits", agent), 8192).value_or("");
    return counter_in(limits.substr(std::min(limits.find("Max data size"), limits.size())), "size") >> 20U;
}

struct AgentsEnd {
    std::optional<int> wait_status;  // nothing if the agent had to be killed
    uint64_t limit_mib = 0;          // on its memory, or 0
};

AgentsEnd await_agent(pid_t agent, pid_t slurmstepd) {
    sigset_t child_changed;
    sigemptyset(&child_changed);
    sigaddset(&child_changed, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_changed, nullptr);
    const Fd signals(signalfd(-1, &child_changed, SFD_CLOEXEC | SFD_NONBLOCK));
    std::array<pollfd, 2> events = {{{launch::lifeline_fd, POLLRDHUP, 0}, {signals.get(), POLLIN, 0}}};
    const process_state::Children tasks(slurmstepd);
    std::optional<TimePoint> goodbye_ends;
    for (bool is_stopped = false;;) {
        const uint64_t limit_mib = memory_limit_mib(agent);
        int status = 0;
        while (waitpid(agent, &status, WNOHANG | WUNTRACED | WCONTINUED) == agent) {
            if (WIFEXITED(status) || WIFSIGNALED(status)) return {status, limit_mib};
            is_stopped = WIFSTOPPED(status);
        }
        // Slurm takes a fabric back when the tasks have ended, and drains the node if a stopped agent still holds it.
        const bool is_in_the_way = is_stopped && (goodbye_ends || tasks.now() == std::vector<pid_t>());
        if (is_in_the_way || (goodbye_ends && from_now(0s) > *goodbye_ends)) {
            kill(agent, SIGKILL);
            return {std::nullopt, limit_mib};
        }

        const int pause_ms = is_stopped || goodbye_ends ? timing::look_when_busy / 1ms : -1;
        TEMP_FAILURE_RETRY(poll(events.data(), events.size(), pause_ms));
        if (std::exchange(events[0].revents, 0) != 0) {
            goodbye_ends = from_now(timing::longest_goodbye + timing::keeper_patience);
            events[0].fd = -1;
        }
        for (signalfd_siginfo ignored{}; read(signals.get(), &ignored, sizeof ignored) > 0;) continue;
    }
}

// From afar, an agent's death looks like an outage. So a new process of the user's tells srun.
Result<ChildProcess> report_death(const AgentStarter& starter, const User& user, const AgentsEnd& end,
                                  const std::vector<std::string>& cgroups) {
    const int status = end.wait_status.value_or(SIGKILL);
    if (!end.wait_status) {
        log::error("the agent was stopped or did not finish, and has been killed");
    } else if (WIFSIGNALED(status)) {
        log::error("the agent was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
    }
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return starter.start(user, {},
                         {launch::role::report, std::to_string(status), std::to_string(usage.ru_maxrss / 1024),
                          std::to_string(end.limit_mib), cgroups.empty() ? "" : cgroups.front()});
}

// Returns the process that is telling srun, if the agent has died.
std::optional<Result<ChildProcess>> run_agent(const AgentStarter& starter, const FirstTask& task,
                                              const StepResources& resources, const Fd& topology, pid_t slurmstepd) {
    // The user could not get at these: the job's mounts may hide the spool and the cgroups, and hidepid hides /proc.
    const auto cpuset = Cgroup::of(task.pid, "cpuset");
    const Fd directory = resources.open_directory();
    const Fd tasks = process_state::open_children(slurmstepd, slurmstepd);
    const Fd oom_events = job_cgroup::watch_memory(task.pid);
    const Fd complaint = file_in_memory("complaint").value_or(Fd());
    const auto agent =
        starter.start(task.user, task.mounts,
                      {launch::role::serve, resources.directory(), allowed(cpuset, "cpus"), allowed(cpuset, "mems")},
                      {{STDERR_FILENO, complaint.get()},
                       {launch::directory_fd, directory.get()},
                       {launch::topology_fd, topology.get()},
                       {launch::tasks_fd, tasks.get()},
                       {launch::oom_events_fd, oom_events.get()},
                       {launch::lock_fd, resources.lock().get()}},
                      [&] { charge_to_job(resources.cgroups()); });
    const AgentsEnd end = agent ? await_agent(agent->pid(), slurmstepd) : AgentsEnd();
    if (end.wait_status == 0) return std::nullopt;

    // An agent that has started writes to the log instead, so any text here says why it has not.
    const std::string reason = agent ? printable(trim(read_head(complaint, 512))) : agent.error().message;
    if (reason.empty()) return report_death(starter, task.user, end, resources.cgroups());
    refuse_every_task("the agent failed: " + reason, "the installation");
    return std::nullopt;
}

void keep(const AgentStarter& starter) {
    // The plugin checks that it can work with our release.
    if (!send_datagram(launch::calls_fd, Bytes(PACKAGE_VERSION), {}, {})) return;
    const auto datagram = receive_datagram(launch::calls_fd, no_deadline);
    if (!datagram || !datagram->sender) return;
    const auto order = wire::decode<launch::KeeperOrder>(datagram->content).value();
    slurmd_log::open(order.log_level, false);

    // The topology is opened while slurmstepd sets the tasks up.
    const auto topology = open_topology(order.spool_directory);
    const auto task = await_first_task();
    if (!task) return finish(starter.start(User::nobody(), {}, {launch::role::report}));
    slurmd_log::name_step(task->step, task->user.uid);
    if (!topology) return refuse_every_task(topology.error().message, "hwloc");
    const auto resources = StepResources::make(order.spool_directory, task->step, task->pid, task->user);
    if (!resources) return refuse_every_task(resources.error().message, "SlurmdSpoolDir");

    auto reporter = run_agent(starter, *task, *resources, *topology, datagram->sender->pid);
    // A task that still waits in its hook sees its socket close.
    close(launch::calls_fd);
    await(launch::lifeline_fd, POLLRDHUP, no_deadline);
    resources->remove(starter, task->mounts);
    if (reporter) finish(std::move(*reporter));
    StepResources::remove_abandoned(starter, order.spool_directory);
}

}  // namespace
}  // namespace pmix_custom::keeper

int main(int argc, char** argv) {
    using namespace pmix_custom;
    if (argc != 2 || fcntl(launch::instructions_fd, F_GETFD) < 0) {
        std::fputs("pmix-custom-keeper " PACKAGE_VERSION " is started by slurmstepd. Use: srun --mpi=pmix_custom\n",
                   stderr);
        return 2;
    }
    try {
        keeper::leave_process_tree();
        keeper::prepare_process();
        keeper::keep(keeper::AgentStarter(argv[1]));
        return 0;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
