#include "coordinator/failure/diagnosis.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/text.h"

namespace pmix_custom::diagnosis {
namespace {

std::string manner_of_ending(const RankState& rank) {
    if (const auto signal = signal_of(rank)) {
        return fmt::format("was killed by signal {} ({})", *signal, strsignal(*signal));
    }
    return rank.wait_status ? fmt::format("exited with code {}", WEXITSTATUS(*rank.wait_status)) : "ended";
}

// The rank's own code where it has one, as a shell would give it.
int exit_code_for(const RankState& rank) {
    if (const auto signal = signal_of(rank)) return 128 + *signal;
    return rank.wait_status && WEXITSTATUS(*rank.wait_status) != 0 ? WEXITSTATUS(*rank.wait_status) : 1;
}

std::string advice_for_signal(int signal) {
    if (signal == SIGKILL || signal == SIGTERM || signal == SIGINT) {
        return "Unless the step was cancelled, check its memory and time limits.";
    }
    return "See its output, or run it under a debugger.";
}

}  // namespace

std::optional<int> signal_of(const RankState& rank) {
    if (!rank.wait_status || !WIFSIGNALED(*rank.wait_status)) return std::nullopt;
    return WTERMSIG(*rank.wait_status);
}

Failed killed(const Layout& layout, const RankSet& ranks, int signal) {
    if (ranks.size() == layout.size()) return {"", 128 + signal};
    return {fmt::format("{} were killed by signal {} ({}). {}", layout.describe(ranks), signal, strsignal(signal),
                        advice_for_signal(signal)),
            128 + signal};
}

Failed died(const Layout& layout, const RankState& rank) {
    const std::string cause = layout.describe(rank.rank) + " " + manner_of_ending(rank);
    if (const auto signal = signal_of(rank)) return {cause + ". " + advice_for_signal(*signal), exit_code_for(rank)};
    return {cause + " without finalizing. See its output, and check that every rank calls MPI_Finalize.",
            exit_code_for(rank)};
}

Failed refused(const Layout& layout, const RankState& rank) {
    return {
        fmt::format("{} {} before PMIx init (MPI_Init), and its node refused a client that runs as uid {} and not as "
                    "the job's {}. If that was the rank, have its container map it to the job's own uid.",
                    layout.describe(rank.rank), manner_of_ending(rank), rank.refused_uid.value_or(0), geteuid()),
        exit_code_for(rank)};
}

Failed stranded(const Layout& layout, const RankState& rank, Activity activity) {
    const std::string who = layout.describe(rank.rank);
    const std::string others = fmt::format("while others wait for it in a {}", name_of(activity));
    if (rank.died()) return died(layout, rank);
    if (rank.refused_uid) return refused(layout, rank);
    if (!rank.ended || rank.stage == Stage::finalized) {
        return {fmt::format("{} has finalized, {}. Check that all ranks make the same collective calls.", who, others),
                exit_code_for(rank)};
    }
    return {fmt::format("{} {} before PMIx init (MPI_Init), {}. See its output, and check that the program and its "
                        "libraries are there on that node.",
                        who, manner_of_ending(rank), others),
            exit_code_for(rank)};
}

Failed spawned_step_failed(const Layout& layout, Rank parent, int wait_status) {
    RankState srun;
    srun.wait_status = wait_status;
    return {fmt::format("the step spawned by {} {}. See its output.", layout.describe(parent), manner_of_ending(srun)),
            exit_code_for(srun)};
}

Failed agent_lost(const Layout& layout, const RankSet& ranks, const std::string& reason) {
    return {
        fmt::format("lost the agent of {} ({}). It was killed, or the node is down or has been cut off for "
                    "PMIxSilenceTimeout. Check the node and its slurmd log.",
                    layout.describe(ranks), printable(reason))};
}

Failed link_lost(const Layout& layout, NodeId from, NodeId to, const std::string& reason) {
    return {
        fmt::format("the link from {} to {} failed ({}). Check the network and firewall between them; PMIxNetwork, "
                    "PMIxPortRange or SLURM_PMIX_TRANSPORT=relay may help.",
                    layout.name_of(from), layout.name_of(to), printable(reason))};
}

std::optional<Failed> disagreement(const Layout& layout, NodeId first, const control::Join& firsts, NodeId second,
                                   const control::Join& seconds) {
    const auto differ = [&](std::string_view what, std::string_view one, std::string_view other, std::string_view fix) {
        return Failed{fmt::format("the nodes disagree on {}: {} has {} and {} has {}. {}", what, layout.name_of(first),
                                  printable(one, 40), layout.name_of(second), printable(other, 40), fix)};
    };
    constexpr std::string_view same_file = "Give every node the same mpi.conf, and run scontrol reconfigure.";
    if (firsts.transport != seconds.transport) {
        return differ("PMIxTransport", to_string(firsts.transport), to_string(seconds.transport), same_file);
    }
    if (firsts.tree_width != seconds.tree_width) {
        return differ("PMIxTreeWidth", std::to_string(firsts.tree_width), std::to_string(seconds.tree_width),
                      same_file);
    }
    if (firsts.pmix_version != seconds.pmix_version) {
        return differ("libpmix", firsts.pmix_version, seconds.pmix_version, "Install one series on every node.");
    }
    return std::nullopt;
}

std::string lateness(const Layout& layout, const control::Overdue& overdue, const Absentees& absent) {
    const char* activity = name_of(overdue.wait.activity);
    std::string awaited = absent.ranks.empty() ? "the network or another step" : layout.describe(absent.ranks);
    if (!absent.silent_nodes.empty()) awaited += " (no word from " + layout.describe_nodes(absent.silent_nodes) + ")";
    if (!overdue.expired) {
        return fmt::format("a {} has been waiting for {} for {} s. The step goes on waiting, up to PMIxTimeout.",
                           activity, awaited, overdue.wait.waited_ms / 1000);
    }
    const bool is_setting = overdue.expired->kind == control::Limit::Kind::setting;
    return fmt::format("a {} timed out waiting for {}, at {}={}. Find out what holds them up, or allow more time{}.",
                       activity, awaited, is_setting ? "PMIxTimeout" : "the program's PMIX_TIMEOUT",
                       overdue.expired->seconds, is_setting ? " with SLURM_PMIX_TIMEOUT" : "");
}

}  // namespace pmix_custom::diagnosis
