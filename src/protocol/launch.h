// What the plugin in slurmstepd and its agent say to each other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/result.h"
#include "job/ids.h"
#include "job/network.h"

namespace pmix_custom::launch {

// The agent's descriptors. Its standard output and error are a socket to the slurmd log.
inline constexpr int calls_fd = 3;     // SiteInfo, then one TaskCall per task
inline constexpr int lifeline_fd = 4;  // one byte and its end from fini(); just its end if slurmstepd dies
inline constexpr int exits_fd = 5;     // a pipe of TaskExit
inline constexpr int ticket_fd = 6;    // a file with the ticket, which is not to be read as root
inline constexpr int first_free_fd = 7;

// A line on the agent's standard error that starts with this is a log entry, and the next character is '0' + its level.
// Any other line is from a library.
inline constexpr char log_marker = '\x01';

// Above the levels: the user is to see the line too, because the coordinator can't be told.
inline constexpr char for_the_user = 'U';
// No entry, but "JOB STEP UID". Only the first counts, which the agent writes while it is still root.
inline constexpr char whose_step = 'S';
// No entry, but a FailureRecord in base64. Only the first counts.
inline constexpr char failure_record = 'F';

// From slurmstepd itself, before any task exists. Nothing in it comes from the user.
struct SiteInfo {
    std::string node_name;
    std::string node_address;  // numeric, or empty if Slurm does not know it
    std::string srun_host;
    std::string spool_directory;
    std::string tmp_directory;
    std::optional<PortRange> srun_ports;
    KeyValues mpi_conf;
    log::Level log_level = log::Level::info;
    uint32_t slurmstepd_pid = 0;
    bool reports_exits = false;       // the SPANK companion is loaded
    std::string store_variable = {};  // slurmd's own PMIX_MCA_gds, which stock's server inherits

    static auto fields(auto& m) {
        return std::tie(m.node_name, m.node_address, m.srun_host, m.spool_directory, m.tmp_directory, m.srun_ports,
                        m.mpi_conf, m.log_level, m.slurmstepd_pid, m.reports_exits, m.store_variable);
    }
};

// From a task hook, with a reply socket and its mount namespace. It holds only what slurmstepd decided, because the
// agent reads the first one as root.
struct TaskCall {
    StepId step;
    Rank rank = 0;
    uint32_t local_tasks = 0;
    std::vector<uint32_t> groups;
    uint32_t step_tasks = 0;

    static auto fields(auto& m) { return std::tie(m.step, m.rank, m.local_tasks, m.groups, m.step_tasks); }
};

// On the reply socket, sent before the call. It holds the user's own words, and is read only after root is dropped.
struct TaskHello {
    std::string ticket;
    Environment environment;
    std::vector<uint32_t> cpus;
    std::string directory = {};

    static auto fields(auto& m) { return std::tie(m.ticket, m.environment, m.cpus, m.directory); }
};

// From slurmstepd, when it has reaped a task.
struct TaskExit {
    static constexpr size_t encoded_bytes = 8;
    uint32_t local_rank = 0;
    int32_t wait_status = 0;

    static auto fields(auto& m) { return std::tie(m.local_rank, m.wait_status); }
};

// To a hook, every so often until its reply.
inline constexpr std::string_view still_waiting = ".";

// It may come with the task's end of a PMI socket. It is the hook that tells the coordinator of a failure.
struct TaskReply {
    Environment set;
    Environment set_if_unset;
    Environment passed_on;  // from PMIxEnv or a spawn: these win, and are not ours to clear from an inner step
    std::optional<std::string> failure;

    static auto fields(auto& m) { return std::tie(m.set, m.set_if_unset, m.passed_on, m.failure); }
};

}  // namespace pmix_custom::launch
