// What an agent and its coordinator say to each other about the life of the step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "inspect/crowding.h"
#include "inspect/holds.h"
#include "inspect/stacks.h"
#include "job/activity.h"
#include "job/rank_set.h"
#include "job/rank_state.h"
#include "job/settings.h"
#include "protocol/failure_record.h"
#include "protocol/link.h"
#include "protocol/message_type.h"
#include "protocol/timing.h"

namespace pmix_custom::control {

inline constexpr uint32_t max_payload_bytes = 256U << 20U;

// Something that ranks are waiting for, as one node sees it.
struct Wait {
    Activity activity{};
    RankSet ranks;         // whose arrival would end it
    RankSet missing_here;  // those on this node that have not arrived
    uint32_t waited_ms = 0;
    MpiCall mpi_call{};

    static auto fields(auto& m) { return std::tie(m.activity, m.ranks, m.missing_here, m.waited_ms, m.mpi_call); }
};

// What a rank's program is doing, behind any wrapper script.
struct ProcessUse {
    Rank rank = 0;
    uint32_t pid = 0;
    char state = '?';  // as in proc(5)
    uint32_t cpu_percent = 0;
    CpuSet cpus = {};         // on which its threads may run
    uint32_t threads = 0;     // with its workers'
    uint64_t memory_kib = 0;  // likewise; resident

    static auto fields(auto& m) {
        return std::tie(m.rank, m.pid, m.state, m.cpu_percent, m.cpus, m.threads, m.memory_kib);
    }
};

// A node's ranks over a moment.
struct Observation {
    std::vector<ProcessUse> processes;
    std::vector<Crowding> crowdings;
    Holds holds = {};          // while the node's ranks are being watched, and none has moved
    bool of_launcher = false;  // the tasks are daemons of mpirun or Hydra

    static auto fields(auto& m) { return std::tie(m.processes, m.crowdings, m.holds, m.of_launcher); }
};

struct NodeStatus {
    std::vector<RankState> ranks;
    std::vector<Wait> waits;
    std::vector<LinkStatus> links;
    TransportKind transport{};
    Observation observed = {};      // if asked for
    bool libpmix_is_stuck = false;  // so some waits may be missing, or over

    static auto fields(auto& m) {
        return std::tie(m.ranks, m.waits, m.links, m.transport, m.observed, m.libpmix_is_stuck);
    }
};

// For a layout that did not fit the ticket, or that of a heterogeneous step.
struct GetLayout : Empty {
    static constexpr auto type = MessageType::get_layout;
    using Reply = Bytes;
};

// Where rank 0 of a PyTorch step is to listen for the others.
struct Rendezvous {
    std::string host;
    uint16_t port = 0;

    static auto fields(auto& m) { return std::tie(m.host, m.port); }
};

struct Join {
    static constexpr auto type = MessageType::join;
    std::vector<Address> addresses;
    TransportKind transport{};
    uint32_t tree_width = 0;
    std::string pmix_version;  // its series: fence data changes form between them
    bool fault_tolerant = false;
    std::optional<Rendezvous> rendezvous = {};

    static auto fields(auto& m) {
        return std::tie(m.addresses, m.transport, m.tree_width, m.pmix_version, m.fault_tolerant, m.rendezvous);
    }
};

// Answered once that node has joined, or refused once it has gone.
struct Locate {
    static constexpr auto type = MessageType::locate;
    using Reply = std::vector<Address>;
    NodeId node = 0;

    static auto fields(auto& m) { return std::tie(m.node); }
};

// Answered once rank 0's node has joined.
struct GetRendezvous : Empty {
    static constexpr auto type = MessageType::get_rendezvous;
    using Reply = Rendezvous;
};

// The node's first client has connected. Until one does, the step is none of our business.
struct InUse {
    static constexpr auto type = MessageType::in_use;
    static constexpr auto priority = Priority::urgent;
    bool under_shell = false;  // sent again if that is so of a later one; see LocalRanks::connected

    static auto fields(auto& m) { return std::tie(m.under_shell); }
};

// Ranks that have finished, or have connected again since.
struct Progress {
    static constexpr auto type = MessageType::progress;
    static constexpr auto priority = Priority::urgent;
    static constexpr size_t max_ranks_each = 1024;
    std::vector<RankState> ranks;

    static auto fields(auto& m) { return std::tie(m.ranks); }
};

// To the nodes of a fault-tolerant step.
struct Died {
    static constexpr auto type = MessageType::died;
    static constexpr auto priority = Priority::urgent;
    RankSet by_signal;
    RankSet otherwise;

    static auto fields(auto& m) { return std::tie(m.by_signal, m.otherwise); }
};

// In a step that survives deaths, a barrier of all ranks whose tree has lost a node is held through the coordinator.
// The answer comes once every node with a rank left has asked, and is a refusal if one of them had data.
struct MeetSurvivors {
    static constexpr auto type = MessageType::meet_survivors;
    using Reply = Empty;
    Activity kind{};
    uint64_t round = 0;  // counts the step's barriers of that kind
    bool has_data = false;

    static auto fields(auto& m) { return std::tie(m.kind, m.round, m.has_data); }
};

// The kernel has killed a process of the step for memory.
struct MemoryKill {
    enum class Level : uint8_t { step, job, node };

    Level limit = Level::node;
    uint32_t limit_mib = 0;  // 0 if the node itself ran out, and then the other sizes are unknown
    uint32_t freed_mib = 0;
    uint32_t files_mib = 0;
    uint32_t survivors = 0;  // the node's ranks that are still running
    uint32_t survivors_mib = 0;

    static auto fields(auto& m) {
        return std::tie(m.limit, m.limit_mib, m.freed_mib, m.files_mib, m.survivors, m.survivors_mib);
    }
};

struct FullDirectory {
    std::string what;  // "the spool /var/spool/slurmd"
    uint32_t free_mib = 0;
    bool is_nodes = false;  // and not a place that the job itself may have filled

    static auto fields(auto& m) { return std::tie(m.what, m.free_mib, m.is_nodes); }
};

// What a node has found at the death or abort of one rank. Findings come before the report of that death, and only if
// there are any.
struct Findings {
    static constexpr auto type = MessageType::findings;
    static constexpr auto priority = Priority::urgent;
    // What the rank had to do with the memory kill.
    enum class Role : uint8_t {
        bystander,  // the kill came a moment before
        suspect,    // the rank was dying at the time, in an unknown way
        victim,     // the rank was dying at the time, by SIGKILL
    };

    Rank rank = 0;
    std::optional<MemoryKill> memory = {};
    Role role = Role::bystander;
    std::optional<FullDirectory> full_directory = {};
    bool under_shell = false;  // so nothing else will be reported of the death

    static auto fields(auto& m) { return std::tie(m.rank, m.memory, m.role, m.full_directory, m.under_shell); }
};

// Others are waiting for a rank that has finished, or whose agent has gone.
struct Stranded {
    static constexpr auto type = MessageType::stranded;
    static constexpr auto priority = Priority::urgent;
    using Reply = Empty;  // once the coordinator has weighed it
    Rank rank = 0;
    Activity activity{};
    MpiCall mpi_call{};

    static auto fields(auto& m) { return std::tie(m.rank, m.activity, m.mpi_call); }
};

// Ranks need a peer that has been unreachable for PMIxSilenceTimeout, or that has broken the protocol.
struct LinkLost {
    static constexpr auto type = MessageType::link_lost;
    static constexpr auto priority = Priority::urgent;
    using Reply = Empty;  // only if the step goes on without that peer
    NodeId peer = 0;
    std::string reason;
    bool stalls = false;  // it connects, but does not deliver
    // The sender has finished, and leaves with data undelivered. That is a cause only if somebody then waits for it.
    bool on_leaving = false;

    static auto fields(auto& m) { return std::tie(m.peer, m.reason, m.stalls, m.on_leaving); }
};

// The node has left a rank's call unanswered for timing::verdict_due, and no order to end the step has come.
struct Unanswered {
    static constexpr auto type = MessageType::unanswered;
    Activity activity{};

    static auto fields(auto& m) { return std::tie(m.activity); }
};

// A line for the user, about something that does not end the step.
struct Notice {
    static constexpr auto type = MessageType::notice;
    // srun prints only a few of each kind.
    enum class Kind : uint8_t {
        other,
        second_client,
        turned_away,
        stuck_library,
        unlike_stores,
        missing_rank,
        memory,
        other_user,
        other_release,
        other_job
    };

    std::string message;
    Kind kind = Kind::other;

    static auto fields(auto& m) { return std::tie(m.message, m.kind); }
};

// The step has failed, and is ending.
struct Terminate {
    static constexpr auto type = MessageType::terminate;
    static constexpr auto priority = Priority::urgent;
    std::string message;                       // for the log of a node that it names
    bool slurm_signals = false;                // or else each agent signals its own tasks
    std::optional<FailureRecord> record = {};  // for the log of one node

    static auto fields(auto& m) { return std::tie(m.message, m.slurm_signals, m.record); }
};

// From a node on which a rank has died, before it leaves. The answer waits while a cause is being weighed.
struct GetVerdict : Empty {
    static constexpr auto type = MessageType::get_verdict;
    using Reply = Terminate;  // only for its log
};

// From a process that outlives a node's agent. A dead link alone can't tell a death from an outage.
struct AgentEnded {
    static constexpr auto type = MessageType::agent_ended;
    using Reply = Terminate;  // only for its log
    std::string node_name;
    std::optional<int32_t> wait_status;  // nothing if the step ended there before any task had called the agent
    uint32_t peak_mib = 0;
    uint32_t limit_mib = 0;  // on its memory, or 0
    bool killed_for_memory = false;
    uint32_t jobs_limit_mib = 0;  // or 0

    static auto fields(auto& m) {
        return std::tie(m.node_name, m.wait_status, m.peak_mib, m.limit_mib, m.killed_for_memory, m.jobs_limit_mib);
    }
};

// A failure that the node can explain by itself, an abort included. Releases before 0.4.0 can read this one too.
struct Failed {
    static constexpr auto type = MessageType::failed;
    static constexpr auto priority = Priority::urgent;
    using Reply = Empty;  // refused if we are not going to end the step
    std::string message;
    int32_t exit_code = 1;
    bool stepd_lost = false;  // so Slurm will never hear that this node's tasks have ended
    std::optional<Rank> aborter = {};

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.message, m.exit_code, m.stepd_lost, m.aborter); }
};

// A time limit that somebody set on a wait.
struct TimeLimit {
    enum class Kind : uint8_t { setting, program };  // PMIxTimeout, or the call's own PMIX_TIMEOUT

    Kind kind = Kind::setting;
    uint32_t seconds = 0;

    static auto fields(auto& m) { return std::tie(m.kind, m.seconds); }
};

// A wait has gone on for long. If it has passed a limit, the step fails.
struct Overdue {
    static constexpr auto type = MessageType::overdue;
    using Reply = Empty;  // once the user has been told
    Wait wait;
    std::optional<TimeLimit> expired;

    static auto fields(auto& m) { return std::tie(m.wait, m.expired); }
};

struct Inspect {
    static constexpr auto type = MessageType::inspect;
    using Reply = NodeStatus;
    bool with_processes = false;

    static auto fields(auto& m) { return std::tie(m.with_processes); }
};

struct GetStacks {
    static constexpr auto type = MessageType::get_stacks;
    using Reply = StackPicture;
    std::optional<Rank> only = {};  // this rank's program, without its workers

    static auto fields(auto& m) { return std::tie(m.only); }
};

// Answered as soon as a rank is not known to be held, or else at the first check by which all have been for `seconds`.
// The watch goes on between requests, so the time counts from the one that began it.
struct WatchRanks {
    static constexpr auto type = MessageType::watch_ranks;
    using Reply = Stillness;
    uint32_t seconds = 0;

    static auto fields(auto& m) { return std::tie(m.seconds); }
};

// From the core file of a rank that has crashed.
struct GetCrash {
    static constexpr auto type = MessageType::get_crash;
    using Reply = StackPicture;
    Rank rank = 0;

    static auto fields(auto& m) { return std::tie(m.rank); }
};

struct Span {
    enum class Kind : uint8_t { agent_start, rank_connect, collective };

    Kind kind = Kind::agent_start;
    int64_t start_us = 0;  // by the node's wall clock
    int64_t duration_us = 0;
    uint64_t detail = 0;  // the rank, or the collective's bytes
    Activity activity{};

    static auto fields(auto& m) { return std::tie(m.kind, m.start_us, m.duration_us, m.detail, m.activity); }
};

// A node's timeline, as it leaves.
struct Trace {
    static constexpr auto type = MessageType::trace;
    static constexpr size_t max_spans = 10000;
    std::vector<Span> spans;
    std::vector<Crowding> crowdings = {};  // the last that were seen
    Rank largest_rank = 0;
    uint64_t peak_kib = 0;  // of that rank

    static auto fields(auto& m) { return std::tie(m.spans, m.crowdings, m.largest_rank, m.peak_kib); }
};

// `node` is the destination on the way up, and the source on the way down.
struct Relayed {
    static constexpr auto type = MessageType::relayed;
    NodeId node = 0;
    RelayPacket packet;

    static auto fields(auto& m) { return std::tie(m.node, m.packet); }
};

}  // namespace pmix_custom::control
