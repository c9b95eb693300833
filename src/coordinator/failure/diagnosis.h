// The words for each failure that only the coordinator can explain: its cause, and what to try.
// doc/troubleshooting.md lists them.
#pragma once

#include <string>

#include "job/layout.h"
#include "protocol/control.h"

namespace pmix_custom::diagnosis {

using control::Failed;

std::optional<int> signal_of(const RankState& rank);

// Several ranks got one signal. If all did, the step was cancelled, and Slurm has said so.
Failed killed(const Layout& layout, const RankSet& ranks, int signal);

// A rank ended between init and finalize.
Failed died(const Layout& layout, const RankState& rank);

// A rank ended without connecting, on a node that has turned away a client of another uid.
Failed refused(const Layout& layout, const RankState& rank);

// A rank has ended, or at least finalized, and others wait for it in an `activity`.
Failed stranded(const Layout& layout, const RankState& rank, Activity activity);

// Its srun ended badly, without a word of ours.
Failed spawned_step_failed(const Layout& layout, Rank parent, int wait_status);

Failed agent_lost(const Layout& layout, const RankSet& ranks, const std::string& reason);
Failed link_lost(const Layout& layout, NodeId from, NodeId to, const std::string& reason);

// Nothing if the two nodes can work together.
std::optional<Failed> disagreement(const Layout& layout, NodeId first, const control::Join& firsts, NodeId second,
                                   const control::Join& seconds);

struct Absentees {
    RankSet ranks;
    std::vector<NodeId> silent_nodes;  // whose agents have not started, or do not answer
};

std::string lateness(const Layout& layout, const control::Overdue& overdue, const Absentees& absent);

}  // namespace pmix_custom::diagnosis
