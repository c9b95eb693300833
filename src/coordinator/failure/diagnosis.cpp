#include "coordinator/failure/diagnosis.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "quirks/mpich.h"

namespace pmix_custom::diagnosis {
namespace {

std::string manner_of_ending(std::optional<int> wait_status) {
    if (!wait_status) return "ended";
    if (WIFSIGNALED(*wait_status)) {
        return fmt::format("was killed by signal {} ({})", WTERMSIG(*wait_status), strsignal(WTERMSIG(*wait_status)));
    }
    std::string manner = fmt::format("exited with code {}", WEXITSTATUS(*wait_status));
    if (const auto signal = signal_by_shell(*wait_status)) {
        manner += fmt::format(" (a shell's word for signal {}, {})", *signal, strsignal(*signal));
    }
    return manner;
}

// The task's own code where it has one, as a shell would give it.
std::optional<int> exit_code_for(std::optional<int> wait_status) {
    if (!wait_status) return std::nullopt;
    return WIFSIGNALED(*wait_status) ? 128 + WTERMSIG(*wait_status) : std::max(WEXITSTATUS(*wait_status), 1);
}

Cause about(const Layout& layout, const RankState& rank, std::string message) {
    const auto signal = rank.signal();
    FailureRecord record{signal        ? FailureKind::signal
                         : rank.died() ? FailureKind::exit
                                       : FailureKind::missing,
                         RankSet::of({rank.rank}), signal};
    if (const auto end = rank.program_end(); end && !signal) record.code = WEXITSTATUS(*end);
    return {std::move(message),
            exit_code_for(rank.program_end() ? rank.program_end() : rank.wait_status),
            {layout.node_of(rank.rank)},
            std::move(record)};
}

Cause about_node(const Layout& layout, NodeId node, FailureKind kind, std::string message) {
    const auto ranks = layout.ranks_on(node);
    return {std::move(message), 1, {node}, {kind, RankSet::of({ranks.begin(), ranks.end()})}};
}

bool makes_core(int signal) {
    constexpr std::array signals{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGQUIT, SIGXCPU, SIGXFSZ};
    return std::ranges::count(signals, signal) > 0;
}

std::string advice_for_death(const RankState& rank) {
    const Core core = core_of(rank);
    if (core == Core::written) return "See its output, and its core file.";
    if (const auto signal = rank.signal()) {
        if (!makes_core(*signal)) return *signal == SIGPIPE ? "See its output." : "Find out who sent it.";
        if (!rank.may_dump_core) return "See its output. Its stack needs ulimit -c unlimited.";
        if (core == Core::possible) return "See its output.";
        return "See its output. The kernel wrote no core file of it, as when ranks that crash together need one name "
               "under kernel.core_pattern, or the directory can't be written.";
    }
    if (rank.program_end() == 0) return "Check that every rank calls MPI_Finalize.";
    return rank.wait_status ? "See its output." : "See its output, and what srun says of its task.";
}

// We can't see whether a program is MPI, only what the call would be if it is.
std::string describe_call(Activity activity, MpiCall mpi_call) {
    const char* in_mpi = mpi_call == MpiCall::init       ? "MPI_Init"
                         : mpi_call == MpiCall::finalize ? "MPI_Finalize"
                         : activity == Activity::connect ? "MPI_Comm_spawn, _connect or _accept"
                         : activity == Activity::spawn   ? "MPI_Comm_spawn"
                                                         : nullptr;
    return fmt::format("a {}", name_of(activity)) + (in_mpi == nullptr ? "" : fmt::format(" (in MPI, {})", in_mpi));
}

std::string describe_node(const Layout& layout, NodeId node) {
    const auto ranks = layout.ranks_on(node);
    return layout.describe(RankSet::of({ranks.begin(), ranks.end()}));
}

// Without PMI, as under stock, each MPICH program would have run alone.
std::string advice_for_farm(Activity activity) {
    if (activity != Activity::pmi_barrier) return "";
    return fmt::format(" If each task is to run programs of its own, {}.", mpich::how_to_run_alone);
}

std::string describe_awaited(const Layout& layout, const control::Wait& wait, const Absentees& absent) {
    if (wait.activity == Activity::lookup) return "a name that no step of this job has published";
    if (wait.ranks.empty()) return "Slurm or another step";
    if (absent.stalled_link) {
        return fmt::format("the link from {} to {} (it connects but delivers nothing, as with a wrong MTU)",
                           layout.name_of(absent.stalled_link->first), layout.name_of(absent.stalled_link->second));
    }
    if (absent.ranks.empty() && absent.missing_link) {
        return fmt::format("the link from {} to {}", layout.name_of(absent.missing_link->first),
                           layout.name_of(absent.missing_link->second));
    }
    const char* unknown = wait.activity == Activity::group ? "a member that libpmix does not name, or for the network"
                                                           : "the network or another step";
    std::string awaited = absent.ranks.empty() ? unknown : layout.describe(absent.ranks);
    if (!absent.silent_nodes.empty()) awaited += " (no word from " + layout.describe_nodes(absent.silent_nodes) + ")";
    return awaited;
}

}  // namespace

bool may_be_sent(int signal) {
    constexpr std::array own_faults{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPIPE, SIGXFSZ};
    return std::ranges::count(own_faults, signal) == 0;
}

Core core_of(const RankState& rank) {
    if (!makes_core(rank.signal().value_or(0))) return Core::none;
    const int end = rank.program_end().value_or(0);
    if (!WIFSIGNALED(end)) return Core::possible;
    if (WCOREDUMP(end)) return Core::written;
    return rank.may_dump_core ? Core::failed : Core::none;
}

Cause reported(const Layout& layout, const control::Failed& failure, std::optional<NodeId> agents_node, PeerId sender) {
    Cause cause{failure.message, failure.exit_code};
    FailureRecord& record = cause.record;
    const Rank hooks_rank = number_of(sender) - layout.size();
    if (failure.aborter && *failure.aborter < layout.size()) {
        cause.is_abort = true;
        cause.is_recorded = failure.exit_code != 0;
        if (cause.is_recorded) record = {FailureKind::abort, RankSet::of({*failure.aborter}), {}, failure.exit_code};
    } else if (failure.stepd_lost) {
        record.kind = FailureKind::agent;
    } else if (!agents_node && hooks_rank < layout.size()) {
        cause.is_recorded = false;
    }
    if (agents_node) record.node = layout.name_of(*agents_node);
    return cause;
}

std::string death_of(const Layout& layout, const RankState& rank) {
    std::string death = layout.describe(rank.rank) + " " + manner_of_ending(rank.program_end()) +
                        (rank.never_finalized() && !rank.signal() ? " without finalizing" : "");
    if (rank.stage != Stage::lost || rank.wait_status.value_or(0) != 0) return death;
    return "the program of " + death + (rank.wait_status ? " (the task's exit code 0 is its wrapper's)" : "");
}

Cause died(const Layout& layout, const RankState& rank) {
    return about(layout, rank, death_of(layout, rank) + ". " + advice_for_death(rank));
}

Cause killed(const Layout& layout, const RankSet& ranks, int signal, bool is_steps) {
    const bool is_all = ranks.size() == layout.size() && ranks.size() > 1;
    const std::string who = is_all ? "every rank was" : layout.describe(ranks) + (ranks.size() == 1 ? " was" : " were");
    const char* whence =
        is_steps ? ", as when Slurm or srun signals the step: scancel, sbatch --signal, or a signal to srun."
                 : ". Find out who sent it.";
    return {.message = fmt::format("{} killed by signal {} ({}){}", who, signal, strsignal(signal), whence),
            .exit_code = 128 + signal,
            .nodes = layout.nodes_of(ranks),
            .record = {FailureKind::signal, ranks, signal},
            .is_recorded = !is_steps};
}

Cause left_first(const Layout& layout, const RankState& rank, const Cause& failure) {
    const std::string leaving = rank.died() ? death_of(layout, rank) + ", and just after that"
                                            : fmt::format("{} had just {} when", layout.describe(rank.rank),
                                                          manner_of_ending(rank.wait_status));
    Cause cause = about(layout, rank,
                        fmt::format("{} {} If the others still needed rank {}, look at that rank first.", leaving,
                                    failure.message, rank.rank));
    cause.exit_code = failure.exit_code;
    cause.is_abort = failure.is_abort;
    cause.nodes.insert(cause.nodes.end(), failure.nodes.begin(), failure.nodes.end());
    return cause;
}

Cause nodes_taken(const Layout& layout, const std::vector<NodeId>& nodes, Cause effect) {
    std::vector<Rank> ranks;
    for (const NodeId node : nodes)
        ranks.insert(ranks.end(), layout.ranks_on(node).begin(), layout.ranks_on(node).end());
    effect.message = fmt::format("Slurm has taken {} out of the job, with {}. `sinfo -R` says why a node is down.",
                                 layout.describe_nodes(nodes), RankSet::of(std::move(ranks)).describe());
    effect.is_recorded = false;
    return effect;
}

Cause death_warning(const Layout& layout, const RankState& rank, size_t others) {
    std::string warning = death_of(layout, rank);
    if (others > 0)
        warning += fmt::format(", and {} more {} not finalize", others, others == 1 ? "rank did" : "ranks did");
    return about(layout, rank, warning + ". " + advice_for_death(rank));
}

Cause outlived(const Layout& layout, const RankState& rank, Duration grace, bool was_told) {
    if (was_told) {
        return about(
            layout, rank,
            fmt::format("other ranks are still running after {} s (KillWait) without {}, so the step is ended.",
                        whole_seconds(grace), layout.describe(rank.rank)));
    }
    return about(layout, rank,
                 fmt::format("{}, and other ranks are still running after {} s (KillWait). {}", death_of(layout, rank),
                             whole_seconds(grace), advice_for_death(rank)));
}

Cause refused(const Layout& layout, const RankState& rank) {
    return about(
        layout, rank,
        fmt::format("{} {} before PMIx init (MPI_Init), and its node refused a client that runs as uid {} and not as "
                    "the job's {}. If that was the rank, have its container map it to the job's own uid.",
                    layout.describe(rank.rank), manner_of_ending(rank.wait_status), rank.refused_uid.value_or(0),
                    geteuid()));
}

Cause stranded(const Layout& layout, const RankState& rank, Activity activity, MpiCall mpi_call) {
    if (rank.refused_uid) return refused(layout, rank);
    const std::string who = layout.describe(rank.rank);
    const std::string others = "while others wait for it in " + describe_call(activity, mpi_call);
    if (rank.died()) {
        return about(layout, rank, fmt::format("{}, {}. {}", death_of(layout, rank), others, advice_for_death(rank)));
    }
    const std::string or_farm = advice_for_farm(activity);
    if (rank.stage == Stage::finalized) {
        Cause cause = about(layout, rank,
                            fmt::format("{} has finalized, {}. Check that all ranks make the same collective calls.{}",
                                        who, others, or_farm));
        if (!rank.ended) cause.exit_code = 1;
        return cause;
    }
    if (!rank.ended)
        return about(layout, rank,
                     fmt::format("{} has left the step, {}. Its node could not tell srun why; see its slurmd log.", who,
                                 others));
    if (rank.pid == 0) {
        return about(layout, rank,
                     fmt::format("{} never started, {}. See srun's errors and that node's slurmd log.", who, others));
    }
    return about(layout, rank,
                 fmt::format("{} {} before PMIx init (MPI_Init), while others wait for it in a {}. See its output, and "
                             "check that the program and its libraries are there on that node.{}",
                             who, manner_of_ending(rank.wait_status), name_of(activity), or_farm));
}

Cause spawned_step_failed(const Layout& layout, Rank parent, int wait_status) {
    return {fmt::format("the step spawned by {} {}. See its output.", layout.describe(parent),
                        manner_of_ending(wait_status)),
            exit_code_for(wait_status),
            {layout.node_of(parent)}};
}

// libpmix crashes when it gets no memory, so the manner alone would hide that cause.
bool lacked_memory(const control::AgentEnded& ended) {
    return ended.killed_for_memory || (ended.limit_mib > 0 && ended.peak_mib >= ended.limit_mib / 2);
}

std::string end_of_agent(const control::AgentEnded& ended) {
    if (ended.killed_for_memory) {
        const std::string limit = fmt::format(" under the job's memory limit of {} MiB", ended.jobs_limit_mib);
        return fmt::format("it was killed for memory{}, having used {} MiB", ended.jobs_limit_mib > 0 ? limit : "",
                           ended.peak_mib);
    }
    std::string end = "it " + manner_of_ending(ended.wait_status.value_or(0));
    if (!lacked_memory(ended)) return end;
    return fmt::format("{}, having used {} of the {} MiB of memory that it may", end, ended.peak_mib, ended.limit_mib);
}

Cause agent_lost(const Layout& layout, NodeId node, const std::string& reason, bool for_memory) {
    return about_node(layout, node, for_memory ? FailureKind::memory : FailureKind::agent,
                      fmt::format("lost the agent of {} ({}). {}", describe_node(layout, node), printable(reason),
                                  for_memory ? "Put less data, or ask for more with --mem."
                                             : "Check that node's slurmd log and kernel log."));
}

Cause cut_off(const Layout& layout, NodeId node, const std::string& reason) {
    return about_node(
        layout, node, FailureKind::link,
        fmt::format("the node of {} is down or cut off ({}), and ranks have waited for it for PMIxSilenceTimeout. "
                    "Check the node and its network.",
                    describe_node(layout, node), printable(reason)));
}

Cause link_stalls(const Layout& layout, NodeId from, NodeId to) {
    return {fmt::format("the link from {} to {} connects, but has delivered nothing for PMIxSilenceTimeout. Check that "
                        "both nodes and the switches between them have the same MTU; PMIxNetwork or "
                        "SLURM_PMIX_TRANSPORT=relay may help.",
                        layout.name_of(from), layout.name_of(to)),
            1,
            {to, from},
            {FailureKind::link}};
}

Cause unanswered(const Layout& layout, NodeId node, Activity activity) {
    return {fmt::format("{} on {} can never end, and no cause has been found for {} s. That is a fault of pmix_custom: "
                        "please report it, with that node's slurmd log.",
                        describe_call(activity, MpiCall::unknown), layout.name_of(node),
                        whole_seconds(timing::verdict_due)),
            1,
            {node}};
}

Cause link_lost(const Layout& layout, NodeId from, NodeId to, const std::string& reason) {
    return {fmt::format("the link from {} to {} failed ({}). Check the network and firewall between them; PMIxNetwork, "
                        "PMIxPortRange or SLURM_PMIX_TRANSPORT=relay may help.",
                        layout.name_of(from), layout.name_of(to), printable(reason)),
            1,
            {to, from},
            {FailureKind::link}};
}

Cause never_heard(const Layout& layout, const std::vector<NodeId>& nodes) {
    return {fmt::format("ranks wait for {}, which never reached srun. Check that the firewall opens SrunPortRange.",
                        layout.describe_nodes(nodes)),
            1,
            nodes,
            {FailureKind::link}};
}

std::string out_of_contact(const Layout& layout, const std::vector<NodeId>& nodes, bool all) {
    return fmt::format(
        "srun has had no contact with {} for longer than PMIxSilenceTimeout. A node ends its tasks only "
        "if they have waited for srun all that time. Check the network{}.",
        all ? "any node of the step" : layout.describe_nodes(nodes), all ? " of srun's host" : "");
}

std::optional<Cause> disagreement(const Layout& layout, NodeId first, const control::Join& firsts, NodeId second,
                                  const control::Join& seconds) {
    const auto differ = [&](std::string_view what, std::string_view one, std::string_view other, std::string_view fix) {
        return Cause{fmt::format("the nodes disagree on {}: {} has {} and {} has {}. {}", what, layout.name_of(first),
                                 printable(one, 40), layout.name_of(second), printable(other, 40), fix),
                     1,
                     {first, second}};
    };
    constexpr std::string_view same_file = "Give every node the same mpi.conf, and run scontrol reconfigure.";
    if (firsts.transport != seconds.transport) {
        return differ("PMIxTransport", to_string(firsts.transport), to_string(seconds.transport), same_file);
    }
    if (firsts.tree_width != seconds.tree_width) {
        return differ("PMIxTreeWidth", std::to_string(firsts.tree_width), std::to_string(seconds.tree_width),
                      same_file);
    }
    if (firsts.fault_tolerant != seconds.fault_tolerant) {
        return differ("PMIxFaultTolerance", firsts.fault_tolerant ? "yes" : "no", seconds.fault_tolerant ? "yes" : "no",
                      "Give every node the same mpi.conf, and every component the same variables.");
    }
    if (firsts.pmix_version != seconds.pmix_version) {
        return differ("libpmix", firsts.pmix_version, seconds.pmix_version, "Install one series on every node.");
    }
    return std::nullopt;
}

std::string still_waiting(const Layout& layout, StepId step, const control::Wait& wait, const Absentees& absent,
                          bool has_timeout) {
    const std::string call = describe_call(wait.activity, wait.mpi_call);
    std::string state = fmt::format("{} has been waiting for {} for {} s", call, describe_awaited(layout, wait, absent),
                                    wait.waited_ms / 1000);
    // The smaller side is the likelier culprit, as when one rank has skipped ahead to MPI_Finalize.
    const size_t arrived = wait.ranks.size() - std::min(absent.ranks.size(), wait.ranks.size());
    if (arrived > 0 && arrived < absent.ranks.size() && absent.silent_nodes.empty() && !absent.stalled_link) {
        std::vector<Rank> present = wait.ranks.expand();
        std::erase_if(present, [&](Rank rank) { return absent.ranks.contains(rank); });
        state = fmt::format("only {} {} reached {}, and the other {} ranks have not come for {} s",
                            layout.describe(RankSet::of(std::move(present))), arrived == 1 ? "has" : "have", call,
                            absent.ranks.size(), wait.waited_ms / 1000);
    }
    return fmt::format("{}. The step goes on waiting. Look with `pmix-custom status --stacks {}`{}.{}", state,
                       to_string(step),
                       has_timeout ? "; PMIxTimeout is the limit" : "; SLURM_PMIX_TIMEOUT sets a limit",
                       absent.ranks.empty() || absent.stalled_link ? "" : advice_for_farm(wait.activity));
}

Cause timed_out(const Layout& layout, const control::Wait& wait, const Absentees& absent, control::TimeLimit limit) {
    const bool is_setting = limit.kind == control::TimeLimit::Kind::setting;
    const bool is_link = absent.stalled_link || (absent.ranks.empty() && absent.missing_link);
    const char* advice = is_link ? "Check the network and firewall between them" : "Find out what holds them up";
    return {fmt::format("{} timed out waiting for {}, at {}={}. {}, or allow more time{}.{}",
                        describe_call(wait.activity, wait.mpi_call), describe_awaited(layout, wait, absent),
                        is_setting ? "PMIxTimeout" : "the program's PMIX_TIMEOUT", limit.seconds, advice,
                        is_setting ? " with SLURM_PMIX_TIMEOUT" : "", is_link ? "" : advice_for_farm(wait.activity)),
            1,
            layout.nodes_of(absent.ranks),
            {FailureKind::timeout, absent.ranks}};
}

}  // namespace pmix_custom::diagnosis
