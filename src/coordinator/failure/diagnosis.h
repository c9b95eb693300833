// The words for each failure that only the coordinator can explain: its cause, and what to try.
// doc/troubleshooting.md lists them.
#pragma once

#include <string>

#include "coordinator/failure/termination.h"
#include "job/layout.h"
#include "protocol/control.h"

namespace pmix_custom::diagnosis {

// False for a signal that a process gets for a fault of its own.
bool may_be_sent(int signal);

// "rank 2 on n3 was killed by signal 11 (Segmentation fault)", for a rank that went between init and finalize.
std::string death_of(const Layout& layout, const RankState& rank);
Cause died(const Layout& layout, const RankState& rank);
// Whether the kernel has written a core file. A shell does not pass that on, so behind one a core is only `possible`.
enum class Core : uint8_t { none, failed, possible, written };
Core core_of(const RankState& rank);
// A failure that a node, or a task's hook on it, has explained and logged by itself.
Cause reported(const Layout& layout, const control::Failed& failure, std::optional<NodeId> agents_node, PeerId sender);
// Ranks got one signal. It `is_steps` if it seems to have been sent to the step as a whole.
Cause killed(const Layout& layout, const RankSet& ranks, int signal, bool is_steps);
// `failure` came just after `rank` had left.
Cause left_first(const Layout& layout, const RankState& rank, const Cause& failure);
// The job has lost these nodes, and `effect` is what we saw of that.
Cause nodes_taken(const Layout& layout, const std::vector<NodeId>& nodes, Cause effect);
// The warning about a death that does not end the step, or not yet.
Cause death_warning(const Layout& layout, const RankState& rank, size_t others);
// The other ranks have outlasted their grace. A death that `was_told` is not told again.
Cause outlived(const Layout& layout, const RankState& rank, Duration grace, bool was_told);
// A rank ended without connecting, on a node that has turned away a client of another uid.
Cause refused(const Layout& layout, const RankState& rank);
// A rank has finished, and others wait for it.
Cause stranded(const Layout& layout, const RankState& rank, Activity activity, MpiCall mpi_call);
// The spawned step's srun ended badly, without a word of ours.
Cause spawned_step_failed(const Layout& layout, Rank parent, int wait_status);

// "it was killed by signal 9 (Killed)"
std::string end_of_agent(const control::AgentEnded& ended);
bool lacked_memory(const control::AgentEnded& ended);
Cause agent_lost(const Layout& layout, NodeId node, const std::string& reason, bool for_memory);
// Neither srun nor a peer that needs it can reach the node.
Cause cut_off(const Layout& layout, NodeId node, const std::string& reason);
Cause link_lost(const Layout& layout, NodeId from, NodeId to, const std::string& reason);
Cause link_stalls(const Layout& layout, NodeId from, NodeId to);
// A node has left a call unanswered, and nothing that we have heard explains why.
Cause unanswered(const Layout& layout, NodeId node, Activity activity);
// Ranks wait for nodes whose agents have never reached srun.
Cause never_heard(const Layout& layout, const std::vector<NodeId>& nodes);
// The notice about nodes that srun can't hear. If those are `all`, the fault is probably with srun's own host.
std::string out_of_contact(const Layout& layout, const std::vector<NodeId>& nodes, bool all);

// Nothing if the two nodes can work together.
std::optional<Cause> disagreement(const Layout& layout, NodeId first, const control::Join& firsts, NodeId second,
                                  const control::Join& seconds);

struct Absentees {
    RankSet ranks;
    std::vector<NodeId> silent_nodes;                       // whose agents have not started, or do not answer
    std::optional<std::pair<NodeId, NodeId>> missing_link;  // that one of the waiting nodes is trying to make
    // Between two nodes that both answer. The ranks behind it are not to blame.
    std::optional<std::pair<NodeId, NodeId>> stalled_link;
};
std::string still_waiting(const Layout& layout, StepId step, const control::Wait& wait, const Absentees& absent,
                          bool has_timeout);
Cause timed_out(const Layout& layout, const control::Wait& wait, const Absentees& absent, control::TimeLimit limit);

}  // namespace pmix_custom::diagnosis
