#include "agent/node_runtime.h"

#include "agent/tasks/variables.h"
#include "linux/client_gate.h"
#include "pmix/workarounds/gate.h"
#include "pmix/workarounds/release.h"
#include "protocol/services.h"
#include "protocol/slurmd_log.h"
#include "quirks/mpich.h"
#include "quirks/open_mpi.h"
#include "transport/tcp/endpoint.h"

#include <sys/wait.h>

namespace pmix_custom {

NodeRuntime::NodeRuntime(Parts parts)
    : parts_(std::move(parts)),
      network_(std::make_unique<PeerNetwork>(parts_.loop, parts_.clock, parts_.step, parts_.secret, parts_.uplink,
                                             std::move(parts_.transport))),
      tasks_(parts_.loop, parts_.slurm_reports_exits,
             [this](Rank rank, std::optional<int> status) { task_ended(rank, status); }),
      node_({parts_.loop, parts_.clock, parts_.step, parts_.uplink, *network_, tasks_, parts_.traced,
             slurmd_log::tell_user, slurmd_log::record_failure}),
      pmi_(parts_.loop, node_),
      awaiting_rendezvous_(parts_.loop),
      tasks_left_(parts_.step.local_ranks().size()),
      settled_timer_(parts_.loop.timer(release_freed_buffers)) {
    // Registering the step and greeting its clients take megabytes that the rest of the job has no use for.
    node_.local_ranks.listen([this](const RankState&) { settled_timer_->start(1s); });
    parts_.uplink.messenger().on<service::Signal>([this](PeerId, const service::Signal& order) {
        tasks_.signal(order.ranks, order.signal,
                      order.then_kill ? std::optional(parts_.step.ending.kill_wait()) : std::nullopt);
    });
}

Result<> NodeRuntime::start(pmix::Server::Options options) {
    const Step& step = parts_.step;
    for (const Rank rank : step.programs.empty() ? std::span<const Rank>() : step.local_ranks()) {
        if (auto found = find_executable(step.programs.at(step.layout.app_of(rank))); !found) return failure_of(found);
    }
    const bool hosts_rendezvous = step.settings.exports_torch && step.layout.node_of(0) == step.self;
    if (auto reserved = hosts_rendezvous ? reserve_rendezvous() : Result<>(); !reserved) return reserved;
    tasks_.note_directories({{"the directory of shared memory", "/dev/shm"},
                             {"the temporary directory", options.tmp_directory},
                             {"the spool", options.server_directory, true}});
    auto server = pmix::Server::start(parts_.loop, node_, std::move(options));
    if (!server) return fail("{}. Ask the administrator to check the slurmd log", server.error().message);
    pmix_ = std::move(*server);

    node_.timeline.add(control::Span::Kind::agent_start, parts_.began);
    node_.join(pmix::library_series(), hosts_rendezvous ? std::optional(rendezvous_->value()) : std::nullopt);
    if (step.settings.exports_torch && !hosts_rendezvous) fetch_rendezvous();
    return {};
}

Result<> NodeRuntime::reserve_rendezvous() {
    const auto hosts = tcp::local_hosts(parts_.node_address, parts_.step.settings.networks);
    if (!hosts) return failure_of(hosts);
    auto port = ReservedPort::choose();
    if (!port) return failure_of(port);
    rendezvous_port_ = std::move(*port);
    rendezvous_ = control::Rendezvous{hosts->front(), rendezvous_port_.number};
    return {};
}

void NodeRuntime::fetch_rendezvous() {
    node_.ask_coordinator(control::GetRendezvous{}, [this](Result<control::Rendezvous> rendezvous) {
        rendezvous_ = std::move(rendezvous);
        for (const Hook& hook : awaiting_rendezvous_.take()) answer(hook);
    });
}

void NodeRuntime::admit(Hook hook) {
    const Rank rank = hook.call.rank;
    if (node_.local_ranks.find(rank) == nullptr)
        return refuse(hook, "srun and slurmstepd disagree on the ranks of this node");
    // The pid can't have been reused yet if the hook is still there to be answered, which answer() checks.
    node_.local_ranks.started(rank, static_cast<uint32_t>(hook.task.pid));
    pmix_->task_started(rank, hook.task.pid);
    tasks_.watch(rank, hook.task.pid, parts_.step.ending.waits_for_children);
    if (parts_.step.settings.exports_torch && !rendezvous_) return awaiting_rendezvous_.add(std::move(hook));
    answer(hook);
}

void NodeRuntime::answer(const Hook& hook) {
    const Rank rank = hook.call.rank;
    auto reply = variables_for(rank);
    if (!reply) return refuse(hook, reply.error().message);
    const auto for_pmi = pmi_.open(rank);
    if (!for_pmi) return refuse(hook, for_pmi.error().message);
    reply->set.insert(for_pmi->variables.begin(), for_pmi->variables.end());
    reply->set_if_unset.insert(for_pmi->defaults.begin(), for_pmi->defaults.end());
    add_variables_of_step(*reply, parts_.step, rank, node_rank_of(rank), parts_.secret);
    if (hook.answer(*reply, for_pmi->socket)) return;
    tasks_.forget(rank);
    task_ended(rank, std::nullopt);
}

Result<launch::TaskReply> NodeRuntime::variables_for(Rank rank) const {
    if (rendezvous_ && !*rendezvous_) return failure_of(*rendezvous_);
    launch::TaskReply reply{pmix_->environment(rank), pmix_->defaults(), {}, {}};
    const Step& step = parts_.step;
    if (step.settings.exports_mpirun) {
        reply.set_if_unset.merge(open_mpi::mpirun_variables(step.layout, rank, node_rank_of(rank)));
        reply.set_if_unset.merge(mpich::hydra_variables(step.layout, rank));
    }
    if (rendezvous_) reply.set_if_unset.merge(torch_variables(step, rank, **rendezvous_));
    return reply;
}

uint32_t NodeRuntime::node_rank_of(Rank rank) const {
    return parts_.node_ranks.numbers().at(parts_.step.layout.local_rank(rank));
}

void NodeRuntime::refuse(const Hook& hook, const std::string& reason) {
    parts_.uplink.report(
        {fmt::format("can't start rank {} on {}: {}.", hook.call.rank, parts_.step.node_name(), reason)});
    hook.refuse(reason);
    tasks_.forget(hook.call.rank);
    task_ended(hook.call.rank, std::nullopt);
}

void NodeRuntime::task_reaped(const launch::TaskExit& exit) {
    const auto ranks = parts_.step.local_ranks();
    if (exit.local_rank >= ranks.size()) return;
    const Rank rank = ranks[exit.local_rank];
    if (node_.local_ranks.find(rank)->pid == 0) return task_ended(rank, exit.wait_status);
    tasks_.reaped(rank, exit.wait_status);
}

void NodeRuntime::no_more_hooks() {
    for (const RankState& state : node_.local_ranks.all()) {
        if (state.pid == 0) task_ended(state.rank, std::nullopt);
    }
}

void NodeRuntime::task_ended(Rank rank, std::optional<int> wait_status) {
    const RankState* state = node_.local_ranks.find(rank);
    if (state == nullptr || state->ended) return;
    node_.local_ranks.ended(rank, wait_status, last_refused_uid());
    if (--tasks_left_ > 0) return;
    if (pmix::admitted_connections() > 0 && !node_.local_ranks.in_use() && !WIFSIGNALED(wait_status.value_or(0))) {
        node_.reporter.clients_turned_away();
    }
    parts_.all_tasks_ended();
}

void NodeRuntime::leave(Action done) {
    // The node ranks are freed before srun can return, so that the job's next step starts from 0 again.
    parts_.node_ranks.release();
    node_.leave_peers([this, done = std::move(done)] {
        const auto hang_up = [this, done] { node_.leave_coordinator(done); };
        if (!pmix_ || !node_.local_ranks.in_use()) return hang_up();
        pmix_->clean_up(hang_up);
    });
}

}  // namespace pmix_custom
