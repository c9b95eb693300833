// The durations that depend on each other, mostly across processes. The assertions say how.
#pragma once

#include "base/time.h"

namespace pmix_custom::timing {

// An agent collects its ranks' ends for this long before it reports them. The first of several deaths goes at once.
inline constexpr Duration ends_batched = 100ms;
// A dying process closes its sockets just before its exit status can be had, and the status makes the better message.
inline constexpr Duration status_after_loss = 200ms;
// The SPANK companion passes a task's status on only after the task's epilog.
inline constexpr Duration status_from_slurm = 2s;
// How long the report of a death waits for the file systems to say whether they are full.
inline constexpr Duration file_system_answer = 250ms;
// The coordinator holds a report that may be the echo of another failure for this long.
inline constexpr Duration better_cause = 500ms;
static_assert(ends_batched < better_cause && status_after_loss + file_system_answer < better_cause);
// The period at which an agent reads the count of memory kills. A kill's victim is among the ranks that are dying at
// the next look, and for a moment longer the kill may explain why another rank gives up.
inline constexpr Duration look_at_memory = 250ms;
inline constexpr Duration after_memory_kill = 750ms;
// A rank that leaves this soon before another fails is named first.
inline constexpr Duration left_just_before = 5s;
// After a first death, a fault-tolerant step hears of further ones once they stop coming, or after this long.
inline constexpr Duration deaths_gathered = 10s;
// A death that may be the first of a cancellation is held for the others for this long at most.
inline constexpr Duration cancellation_spreads = 2s;
// In a step that has spawned, the better cause may be one that the child is still holding.
inline constexpr Duration better_cause_from_child = 1200ms;
static_assert(2 * better_cause < better_cause_from_child);
// Before the coordinator blames anyone, it asks slurmctld whether Slurm is ending the step. A cause that can't be
// Slurm's doing waits this long for the answer before it is told. An answer is good for a while, and a question that
// failed is put again.
inline constexpr Duration slurm_answer = 1500ms;
inline constexpr Duration slurm_answer_lasts = 5s;
inline constexpr Duration slurm_retry = 2s;
// When a node reports a wait for a rank, the coordinator gives the rank's own node this long to report too, since its
// link may have been reset.
inline constexpr Duration own_report = 3s;
// An agent waits this long for the coordinator to weigh a stranded get, before it lets the client react.
inline constexpr Duration stranded_answer = 6s;
static_assert(own_report + better_cause_from_child + slurm_answer < stranded_answer);

// The watchdog's periods, and the age at which a round is made known to the nodes that hold it up.
inline constexpr Duration look_when_idle = 1s;
inline constexpr Duration look_when_busy = 250ms;
inline constexpr Duration probe_after = 500ms;
inline constexpr Duration first_notice = 30s;
// A hook that hears nothing for that long says so, and an agent that keeps it waiting speaks up this often.
inline constexpr Duration reassure_hooks = 10s;
static_assert(2 * reassure_hooks < first_notice);
// The warning about a rank that never finalized is held until a wait for that rank would have ended the step.
inline constexpr Duration death_warning = 3s;
static_assert(look_when_idle + probe_after + 2 * look_when_busy + better_cause < death_warning);
// How long the coordinator waits for the agents to describe themselves.
inline constexpr Duration inspection = 1500ms;
// Within that wait, a rank's CPU use is measured over the first of these, and libpmix's thread has the second to list
// its waits.
inline constexpr Duration cpu_window = 250ms;
inline constexpr Duration libpmix_answer = 500ms;
static_assert(cpu_window + libpmix_answer <= inspection / 2);
// A node's time to sample its ranks' stacks, py-spy's for one process, and the coordinator's wait for the picture.
inline constexpr Duration sampling = 15s;
inline constexpr Duration py_spy = 3s;
inline constexpr Duration picture = sampling + inspection;
// A rank's stack says that it is in uninterruptible sleep once one such sleep has lasted this long.
inline constexpr Duration stuck_in_kernel = 250ms;
// The signals that end an aborted step wait this long for the stack of the rank that has aborted.
inline constexpr Duration place_of_abort = 1900ms;
// With PMIxStacks, one node is asked this often whether its ranks move.
inline constexpr std::chrono::seconds look_for_hang = 20s;
// All nodes are asked once that node's ranks have been held for this long.
inline constexpr std::chrono::seconds suspect_hang = 10s;
// The user is told once all ranks have been held for this long.
inline constexpr std::chrono::seconds hang = 60s;
// A node checks this often whether its ranks are still held.
inline constexpr Duration check_holds = 2s;
static_assert(look_for_hang + (sampling + suspect_hang + check_holds) + (sampling + hang + 2 * check_holds) +
                      inspection + picture <
                  150s,
              "the manual's promise");
// A watch that nobody waits for ends after this time.
inline constexpr Duration unwanted_watch = 2min;
static_assert(sampling + hang + check_holds < unwanted_watch);
// With PMIxStacks, the stacks are printed this long before the time limit.
inline constexpr std::chrono::seconds stacks_before_limit = 30s;
static_assert(inspection + picture < stacks_before_limit);
// Anybody may change that limit, so slurmctld is asked for it this often. A step that is over soon never asks.
inline constexpr std::chrono::seconds first_look_at_limit = 20s;
inline constexpr std::chrono::seconds look_at_limit = 60s;
static_assert(first_look_at_limit + stacks_before_limit < 1min, "Slurm's shortest limit");
// How long a stand-in may take over a connect. It only starts and calls its own agent.
inline constexpr Duration stand_in = 60s;
// What a deadline adds to PMIxTimeout, so that the watchdog's explanation comes first.
inline constexpr std::chrono::seconds after_watchdog = 30s;
static_assert(look_when_idle + inspection + slurm_answer < after_watchdog);

// A link's receiver confirms what it has got after this long at most.
inline constexpr Duration confirm_frames = 1s;
// A link that has confirmed nothing of what it owes for this long is shown as stalled.
inline constexpr Duration stalled_link = 4s;
static_assert(2 * confirm_frames < stalled_link && stalled_link < first_notice);
// The pause between two dials doubles from the first of these to the second.
inline constexpr Duration first_redial_pause = 100ms;
inline constexpr Duration longest_redial_pause = 2s;
// A process that closes a control link in good order without a goodbye has died, unless it is back within this time.
// So after such a close, the pause is always the first.
inline constexpr Duration return_after_close = 2s;
static_assert(first_redial_pause < return_after_close && longest_redial_pause < own_report);

// A node that has left a call unanswered, since the step is to end, expects the order to end it within this time.
inline constexpr Duration verdict_due = 60s;
static_assert(stranded_answer + picture < verdict_due);

// The link timeout of a process that dials only to report, and has no settings to go by.
inline constexpr std::chrono::seconds report_link_timeout = 4s;

// Ending a step: output drains, the tasks get SIGTERM and after KillWait SIGKILL, and then Slurm kills what is left.
inline constexpr Duration output_drain = 200ms;
inline constexpr Duration slurm_kills_later = 300ms;
// srun then gives up on the tasks. One can be slow to die while it dumps core or frees a device, but one on a lost node
// will never be reported.
inline constexpr Duration abandon_lost_tasks = 1500ms;
inline constexpr Duration abandon_slow_tasks = 120s;

// An agent that has finished stays until its peers and then its coordinator have all that it sent: briefly if the step
// has failed or a fabric must be given back, and otherwise for up to PMIxSilenceTimeout, though no longer than this.
inline constexpr Duration brief_goodbye = 2s;
inline constexpr Duration longest_goodbye = 300s;
// The keeper allows this much more, and as much for each helper. slurmstepd does not wait out a long goodbye.
inline constexpr Duration keeper_patience = 5s;
inline constexpr Duration slurmstepd_patience = 12s;
static_assert(2 * brief_goodbye < keeper_patience && 2 * keeper_patience < slurmstepd_patience);
// Slurm can tell srun of the last task's exit before the agents' last reports are in.
inline constexpr Duration last_reports = 1s;

}  // namespace pmix_custom::timing
