#include "agent/root/keeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "agent/root/helpers.h"
#include "agent/root/memory_limit.h"
#include "agent/witness.h"
#include "base/log.h"
#include "linux/process_state.h"
#include "protocol/timing.h"

namespace pmix_custom {
namespace {

// Health checks look for the word "slurmstepd" among the ancestors of a user's process.
void rename_process(std::span<char> title) {
    constexpr std::string_view name = "pmix-custom-keeper for slurmstepd";
    std::fill(title.begin(), title.end(), '\0');
    name.copy(title.data(), title.size());
    prctl(PR_SET_NAME, name.data());
}

// Of the children that we have reaped.
uint32_t peak_memory_mib() {
    rusage usage{};
    getrusage(RUSAGE_CHILDREN, &usage);
    return static_cast<uint32_t>(usage.ru_maxrss / 1024);
}

struct AgentsEnd {
    std::optional<int> wait_status;  // nothing if it had to be killed
    uint32_t limit_mib = 0;          // on its memory, which can be read only until it is reaped
};

AgentsEnd await_agent(pid_t agent, pid_t slurmstepd) {
    const sigset_t child_changed = block_sigchld();
    const Fd signals(signalfd(-1, &child_changed, SFD_CLOEXEC | SFD_NONBLOCK));
    std::array<pollfd, 2> events = {{{launch::lifeline_fd, POLLRDHUP, 0}, {signals.get(), POLLIN, 0}}};
    const process_state::Children tasks(slurmstepd);
    for (bool stopped = false;;) {
        const uint32_t limit_mib = memory_limit_mib(agent);
        int status = 0;
        while (waitpid(agent, &status, WNOHANG | WUNTRACED | WCONTINUED) == agent) {
            if (WIFEXITED(status) || WIFSIGNALED(status)) return {status, limit_mib};
            stopped = WIFSTOPPED(status);
        }
        // Slurm takes a fabric back when the tasks have ended, and drains the node if a stopped agent still holds it.
        const bool step_is_over = events[0].revents != 0;
        if (stopped && (step_is_over || tasks.now() == std::vector<pid_t>())) return {reap(agent, {}), limit_mib};
        if (step_is_over) return {reap(agent, timing::longest_goodbye + timing::keeper_patience), limit_mib};

        TEMP_FAILURE_RETRY(poll(events.data(), events.size(), stopped ? timing::look_when_busy / 1ms : -1));
        signalfd_siginfo ignored{};
        while (read(signals.get(), &ignored, sizeof ignored) > 0) continue;
    }
}

}  // namespace

void keep(pid_t agent, const launch::SiteInfo& site, const Footprint& footprint, const Fd& jobs_mounts,
          std::span<char> title) {
    rename_process(title);
    const auto [status, limit_mib] = await_agent(agent, static_cast<pid_t>(site.slurmstepd_pid));
    pid_t witness = -1;
    if (status != 0) {
        if (!status) {
            log::error("the agent was stopped or did not finish, and has been killed");
        } else if (WIFSIGNALED(*status)) {
            log::error("the agent was killed by signal {} ({})", WTERMSIG(*status), strsignal(WTERMSIG(*status)));
        }
        const control::AgentEnded ended{site.node_name, status.value_or(SIGKILL), peak_memory_mib(), limit_mib};
        witness = start_helper(footprint.user(), {}, [&] { report_agent_ended(site, ended); });
        pollfd lifeline{launch::lifeline_fd, POLLRDHUP, 0};
        TEMP_FAILURE_RETRY(poll(&lifeline, 1, -1));
    }
    footprint.remove(jobs_mounts);
    await_helper(witness);
    Footprint::remove_abandoned(site.spool_directory);
    _exit(0);
}

}  // namespace pmix_custom
