// What the plugin in slurmstepd, the keeper and the agent say to each other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/result.h"
#include "job/ids.h"
#include "job/network.h"

namespace pmix_custom::launch {

// The descriptors that the keeper gets from the plugin, and the agent inherits. Standard output and error are a socket
// to the slurmd log.
inline constexpr int calls_fd = 3;         // a KeeperOrder, then one TaskCall per task
inline constexpr int lifeline_fd = 4;      // one byte and its end from fini(); just its end if slurmstepd dies
inline constexpr int exits_fd = 5;         // a pipe of TaskExit
inline constexpr int instructions_fd = 6;  // a file with the Instructions, which root does not read
// The descriptors that the keeper adds for the agent.
inline constexpr int directory_fd = 7;    // the step's directory in the spool
inline constexpr int topology_fd = 8;     // a line to skip, and the machine as XML
inline constexpr int tasks_fd = 9;        // the kernel's list of slurmstepd's children
inline constexpr int lock_fd = 10;        // shows that the step is alive, as long as it is open
inline constexpr int program_fd = 11;     // the agent's own file
inline constexpr int oom_events_fd = 12;  // see job_cgroup::watch_memory
inline constexpr int first_free_fd = 13;

// The keeper runs `pmix-custom-agent RELEASE ROLE ARGUMENT...` as the job's user.
namespace role {
inline constexpr const char* serve = "serve";    // DIRECTORY CPUS NUMA_NODES: serves the step
inline constexpr const char* report = "report";  // [STATUS PEAK_MIB LIMIT_MIB]: tells srun that no agent serves it
inline constexpr const char* sweep = "sweep";    // removes the user's files of a step whose agent has not
}  // namespace role

// A line on the agent's standard error that starts with this is a log entry, and the next character is '0' + its level.
// Any other line is from a library.
inline constexpr char log_marker = '\x01';

// Marks in place of a level. The first is for a line that the user is to see too, because the coordinator can't be
// told.
inline constexpr char for_the_user = 'U';
// No entry, but "JOB STEP UID". Only the first counts, which the keeper writes.
inline constexpr char whose_step = 'S';
// No entry, but a FailureRecord in base64. Only the first counts.
inline constexpr char failure_record = 'F';

// All that the keeper is told by slurmstepd.
struct KeeperOrder {
    std::string spool_directory;
    log::Level log_level = log::Level::info;

    static auto fields(auto& m) { return std::tie(m.spool_directory, m.log_level); }
};

// What slurmstepd knows before any task exists. Nothing in it comes from the user.
struct SiteInfo {
    std::string node_name;
    std::string node_address;  // numeric, or empty if Slurm does not know it
    std::string srun_host;
    std::string tmp_directory;
    std::optional<PortRange> srun_ports;
    KeyValues mpi_conf;
    log::Level log_level = log::Level::info;
    bool reports_exits = false;       // the SPANK companion is loaded
    std::string store_variable = {};  // slurmd's own PMIX_MCA_gds, which stock's server inherits

    static auto fields(auto& m) {
        return std::tie(m.node_name, m.node_address, m.srun_host, m.tmp_directory, m.srun_ports, m.mpi_conf,
                        m.log_level, m.reports_exits, m.store_variable);
    }
};

struct Instructions {
    SiteInfo site;
    std::string ticket;

    static auto fields(auto& m) { return std::tie(m.site, m.ticket); }
};

// From a task hook, with a reply socket and its mount namespace. The call holds only what slurmstepd has decided. The
// keeper reads the first one as root, so no field may be the user's.
struct TaskCall {
    StepId step;
    Rank rank = 0;
    uint32_t local_tasks = 0;
    uint32_t step_tasks = 0;

    static auto fields(auto& m) { return std::tie(m.step, m.rank, m.local_tasks, m.step_tasks); }
};

// Sent on the reply socket, before the call. The hello holds the user's own words, so only the agent reads it.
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

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.local_rank, m.wait_status); }
};

// To a hook, every so often until its reply.
inline constexpr std::string_view still_waiting = ".";

// The task's end of a PMI socket comes with the reply. Where `set` has a PMI_PORT too, the hook chooses by `command`.
// The hook tells the coordinator of a failure.
struct TaskReply {
    Environment set;
    Environment set_if_unset;
    Environment passed_on;  // from PMIxEnv or a spawn: these win, and are not ours to clear from an inner step
    std::optional<std::string> failure;
    std::vector<std::string> command = {};
    bool is_first_of_command = false;  // so this task speaks for all that run it

    static auto fields(auto& m) {
        return std::tie(m.set, m.set_if_unset, m.passed_on, m.failure, m.command, m.is_first_of_command);
    }
};

}  // namespace pmix_custom::launch
