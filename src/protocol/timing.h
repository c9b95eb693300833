// The durations that depend on each other, mostly across processes. The assertions say how.
#pragma once

#include "base/time.h"

namespace pmix_custom::timing {

// An agent collects orderly ends for this long before it reports them. A death goes at once.
inline constexpr Duration ends_batched = 100ms;
// A dying process closes its sockets just before its exit status can be had, and the status makes the better message.
inline constexpr Duration status_after_loss = 200ms;
// The coordinator holds a report that may be the echo of another failure for this long.
inline constexpr Duration better_cause = 500ms;
// An agent waits this long for the coordinator to weigh a stranded wait, before it lets the client react.
inline constexpr Duration stranded_answer = 2s;
static_assert(ends_batched < better_cause && status_after_loss < better_cause && better_cause < stranded_answer);

// The watchdog's periods, and the age at which a round is made known to the nodes that hold it up.
inline constexpr Duration look_when_idle = 1s;
inline constexpr Duration look_when_busy = 250ms;
inline constexpr Duration probe_after = 500ms;
inline constexpr Duration first_notice = 30s;
// How long the coordinator waits for the agents to describe themselves.
inline constexpr Duration inspection = 1500ms;
// What a deadline adds to PMIxTimeout, so that the watchdog's explanation comes first.
inline constexpr std::chrono::seconds after_watchdog = 30s;
static_assert(look_when_idle + inspection < after_watchdog);

// Ending a step: output drains, the agents send SIGTERM and then SIGKILL, and Slurm kills what is left.
inline constexpr Duration output_drain = 200ms;
inline constexpr Duration term_to_kill = 1s;
inline constexpr Duration until_slurm_kills = output_drain + term_to_kill + 300ms;
// srun then gives up on the tasks. One can be slow to die while it dumps core or frees a device, but one on a lost node
// will never be reported.
inline constexpr Duration abandon_lost_tasks = 1500ms;
inline constexpr Duration abandon_slow_tasks = 120s;

// An agent's end: it says goodbye to its peers and then to its coordinator. Its keeper bounds both, and then the sweep
// of its files, and slurmstepd waits for the keeper.
inline constexpr Duration goodbye_to_peers = 2s;
inline constexpr Duration goodbye_to_coordinator = 1s;
inline constexpr Duration keeper_patience = 5s;
inline constexpr Duration slurmstepd_patience = 12s;
static_assert(goodbye_to_peers + goodbye_to_coordinator < keeper_patience && 2 * keeper_patience < slurmstepd_patience);
// Slurm can tell srun of the last task's exit before the agents' last reports are in.
inline constexpr Duration last_reports = 1s;

}  // namespace pmix_custom::timing
