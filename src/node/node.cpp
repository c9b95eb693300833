#include "node/node.h"

#include "base/log.h"

#include <algorithm>

namespace pmix_custom {
namespace {

collective::Tuning tuning_for(const Settings& settings) {
    collective::Tuning tuning;
    tuning.width = settings.tree_width;
    tuning.max_bytes = settings.max_fence_bytes;
    return tuning;
}

}  // namespace

Node::Node(Parts parts)
    : step(parts.step),
      loop(parts.loop),
      peers(parts.network.messenger()),
      uplink(parts.uplink),
      local_ranks(loop, step, parts.tasks),
      collectives(loop, parts.clock, peers, step.layout, step.self, tuning_for(step.settings)),
      reporter(loop, step, local_ranks, parts.tasks, uplink),
      watchdog(loop, parts.clock, step, local_ranks, collectives, reporter,
               {[&tasks = parts.tasks] { return tasks.all_stopped(); }, std::bind_front(&Node::mpi_call_of, this),
                std::bind_front(&Node::waiting_on, this), std::bind_front(&Node::on_libpmix_stuck, this)}),
      timeline(parts.traced),
      parts_(std::move(parts)) {
    collectives.on_member_gone(std::bind_front(&Node::on_member_gone, this));
    local_ranks.listen([this](const RankState& state) {
        if (!state.ended && local_ranks.all_finished()) world_rounds_ = 0;
        if (parts_.traced && !state.ended) timeline.note_peak(state.rank, parts_.tasks.peak_memory_kib(state.rank));
        if (state.ended || state.stage != Stage::connected) return;
        // The rank will soon fence, and has more start-up to do while the link is made.
        collectives.warm_up();
        timeline.add(control::Span::Kind::rank_connect, ready_, state.rank);
        if (const auto end_reason = uplink.messenger().end_of(coordinator_peer)) on_coordinator_gone(*end_reason);
    });

    Messenger& coordinator = uplink.messenger();
    coordinator.on<control::Terminate>([this](PeerId, const control::Terminate& order) {
        log_verdict(order);
        terminate(!order.slurm_signals);
    });
    coordinator.serve<control::Inspect>(
        [this](PeerId, control::Inspect request, const auto& reply) { inspect(request, reply); });
    coordinator.serve<control::GetStacks>(
        [this](PeerId, auto request, const auto& reply) { parts_.tasks.sample_stacks(request.only, reply); });
    coordinator.serve<control::WatchRanks>(
        [this](PeerId, auto request, const auto& reply) { watch_ranks(request, reply); });
    coordinator.serve<control::GetCrash>([this](PeerId, control::GetCrash request, const auto& reply) {
        reads_core_ = true;
        parts_.tasks.read_core(request.rank, [this, reply](const StackPicture& picture) {
            reads_core_ = false;
            reply(picture);
            if (after_core_) std::exchange(after_core_, {})();
        });
    });
    coordinator.on_gone([this](PeerId, const Error& reason) { on_coordinator_gone(reason); });
    if (parts_.traced) watch_use(500ms);
}

// Samples the ranks' use for srun's summary. A look reads a few files for each thread, so looks grow rarer.
void Node::watch_use(Duration pause) {
    use_timer_ = loop.timer([this, pause] {
        for (const Rank rank : step.local_ranks()) timeline.note_peak(rank, parts_.tasks.peak_memory_kib(rank));
        parts_.tasks.observe([this, pause](const control::Observation& seen) {
            timeline.note_crowding(seen.crowdings);
            watch_use(std::min<Duration>(2 * pause, 1min));
        });
    });
    use_timer_->start(pause);
}

void Node::log_verdict(const control::Terminate& order) {
    if (ending_) return;
    if (!order.message.empty()) log::error("{}", order.message);
    if (order.record) parts_.record_failure(*order.record);
}

void Node::inspect(control::Inspect request, const Callback<control::NodeStatus>& reply) {
    const auto answer = [this, reply](const control::Observation& processes) {
        watchdog.list([this, reply, processes](std::vector<control::Wait> waits, bool is_current) {
            reply(control::NodeStatus{local_ranks.all(), std::move(waits), parts_.network.status(),
                                      step.settings.transport, processes, !is_current});
        });
    };
    if (!request.with_processes) return answer({});
    parts_.tasks.observe(answer);
}

// Ranks also wait while their fence's data is on its way between the agents.
void Node::watch_ranks(control::WatchRanks request, const Callback<Stillness>& reply) {
    const auto carried = [this] {
        uint64_t bytes = 0;
        for (const LinkStatus& link : parts_.network.status()) bytes += link.sent_bytes + link.received_bytes;
        return bytes;
    };
    parts_.tasks.watch_ranks(std::chrono::seconds(request.seconds), [=, before = carried()](const Stillness& seen) {
        const bool is_in_transit = seen.verdict == Stillness::Verdict::held && carried() != before;
        reply(is_in_transit ? Stillness{Stillness::Verdict::unknown, "its agent's links have carried data"} : seen);
    });
}

void Node::join(std::string pmix_series, std::optional<control::Rendezvous> rendezvous) {
    ready_ = loop.now();
    const Settings& settings = step.settings;
    uplink.tell(control::Join{parts_.network.addresses(), settings.transport, settings.tree_width,
                              std::move(pmix_series), settings.fault_tolerant, std::move(rendezvous)});
}

void Node::join_collective(const CollectiveId& id, const Bytes& data, Callback<Bytes> done) {
    join_collective_in_parts(
        id, data, [done = std::move(done)](const Result<Rope>& result) { done(result.map(&Rope::flatten)); });
}

void Node::join_collective_in_parts(const CollectiveId& id, const Bytes& data, Callback<Rope> done) {
    const TimePoint began = loop.now();
    const control::MeetSurvivors meeting{id.kind, collectives.world_rounds_joined(id.kind), !data.empty()};
    collectives.join(id, data, [=, this, brought = data.size(), done = std::move(done)](Result<Rope> result) {
        if (!result) return on_collective_failed(id, meeting, result.error(), done);
        if (collectives.is_of_world(id)) ++world_rounds_;
        timeline.add(control::Span::Kind::collective, began, result->size(), id.kind);
        if (log::enabled(log::Level::debug)) {
            log::debug("{} of {}: {} bytes from here, {} bytes in all, {:.3f} ms", name_of(id.kind),
                       id.ranks.describe(), brought, result->size(), milliseconds(loop.now() - began));
        }
        done(std::move(result));
    });
}

// MPI_Finalize is a barrier of all ranks. An error there would make MPICH abort, and Open MPI leave without waiting.
void Node::on_collective_failed(const CollectiveId& id, const control::MeetSurvivors& meeting, const Error& reason,
                                const Callback<Rope>& done) {
    log::info("a {} of {} failed: {}", name_of(id.kind), id.ranks.describe(), reason.message);
    reporter.call_failed(reason);
    if (reporter.ends_step(reason)) return reporter.hold_until_terminated(id.kind, done);
    const bool lacks_node = reason.code == Errc::left || reason.code == Errc::lost;
    if (!lacks_node || !collectives.is_of_world(id) || reporter.calls_fail_alone()) return done(Failure(reason));
    uplink.ask(
        meeting, no_deadline,
        [this, reason, done, token = watchdog.watch({id.kind, id.ranks, coordinator_peer})](const Result<Empty>& met) {
            if (!ending_) done(met ? Result<Rope>(Rope()) : Failure(reason));
        });
}

void Node::spawn(Rank parent, std::vector<Program> programs, Callback<StepId> done) {
    ask_coordinator(Activity::spawn, service::Spawn{parent, std::move(programs), parts_.tasks.is_in_container(parent)},
                    step.settings.timeout, std::move(done));
}

// The coordinator can't see a suspension, so it is asked again for the time that one has taken.
void Node::look_up(service::Lookup request, Callback<service::Lookup::Reply> done) {
    const std::chrono::seconds wait(request.wait_seconds);
    const TimePoint due = parts_.clock.now() + wait;
    ask_coordinator(Activity::lookup, request, wait + step.settings.timeout,
                    [this, request, due, done = std::move(done)](Result<service::Lookup::Reply> found) mutable {
                        const auto left = whole_seconds(due - parts_.clock.now() + 500ms);
                        const bool wants_more =
                            found ? found->size() < request.wait_for : found.error().code == Errc::timed_out;
                        if (!wants_more || left <= 0) return done(std::move(found));

                        const service::Lookup::Reply so_far = found.value_or(service::Lookup::Reply());
                        for (const service::Found& name : so_far) std::erase(request.keys, name.key);
                        request.wait_for -= static_cast<uint32_t>(so_far.size());
                        request.wait_seconds = static_cast<uint32_t>(left);
                        look_up(request, [so_far, done](Result<service::Lookup::Reply> more) {
                            if (more) more->insert(more->end(), so_far.begin(), so_far.end());
                            done(more || so_far.empty() ? std::move(more) : so_far);
                        });
                    });
}

// Open MPI fences twice in MPI_Init and once in MPI_Finalize. MPICH starts with a barrier, and has no fixed count.
MpiCall Node::mpi_call_of(Activity activity, const RankSet& ranks) const {
    const bool is_fence = activity == Activity::fence;
    if (ranks.size() != step.layout.size() || (!is_fence && activity != Activity::pmi_barrier)) return MpiCall::unknown;
    if (world_rounds_ < (is_fence ? 2U : 1U)) return MpiCall::init;
    return is_fence && world_rounds_ == 2 ? MpiCall::finalize : MpiCall::unknown;
}

void Node::on_member_gone(const CollectiveId& id, NodeId node, const Error& reason) {
    // Once this node says goodbye, every peer seems to have left.
    if (leaving_since_) return;
    if (reason.code != Errc::left) return reporter.link_lost({node, reason.message});
    if (step.settings.fault_tolerant) return;
    const auto there = step.layout.ranks_on(node);
    const auto member = std::find_if(there.begin(), there.end(), [&](Rank rank) { return id.ranks.contains(rank); });
    if (member != there.end()) reporter.stranded({*member, id.kind, mpi_call_of(id.kind, id.ranks)});
}

void Node::waiting_on(PeerId peer, Duration age) {
    if (ending_ || leaving_since_) return;
    const auto too_long = [&](const std::optional<Outage>& outage) {
        return outage && outage->has_held_up(loop.now() - age, step.settings.silence_limit);
    };
    if (peer != coordinator_peer) parts_.network.keep_in_touch(peer);
    if (peer == coordinator_peer || parts_.network.needs_coordinator(peer)) {
        // No peer is to blame while the way to it is cut.
        if (const auto outage = uplink.outage()) {
            if (too_long(outage)) end_without_coordinator(outage->reason);
            return;
        }
    }
    if (const auto outage = parts_.network.outage_of(peer); too_long(outage)) {
        reporter.link_lost({node_of_peer(peer), outage->reason, outage->stalls}, [this, peer, reason = outage->reason] {
            peers.drop(peer, {Errc::lost, reason});
        });
        // The limit has passed already, so a node that is cut off from srun as well does not wait for it again.
        if (too_long(uplink.outage())) end_without_coordinator(uplink.outage()->reason);
    }
}

void Node::on_libpmix_stuck() {
    log::error("libpmix's thread has not answered for {} s", whole_seconds(timing::first_notice));
    uplink.tell(control::Notice{
        fmt::format(
            "libpmix's server on {} has not answered for {} s, so the ranks there may hang. The step goes on waiting.",
            step.node_name(), whole_seconds(timing::first_notice)),
        control::Notice::Kind::stuck_library});
}

// srun has ended, so nobody needs what we have yet to send, and nobody is left to end the step if it fails.
void Node::on_coordinator_gone(const Error& reason) {
    parts_.network.stop_lingering();
    if (after_core_) std::exchange(after_core_, {})();
    if (reason.code != Errc::left && local_ranks.in_use() && !local_ranks.all_finished()) {
        end_without_coordinator(reason.message);
    }
}

void Node::end_without_coordinator(const std::string& reason) {
    if (ending_ || leaving_since_) return;
    const std::string message = fmt::format(
        "{} has no contact with srun at {} ({}), and is ending its tasks. Check the network, and that "
        "the firewall opens SrunPortRange.",
        step.node_name(), uplink.address(), reason);
    // srun tells the user of a link that it has seen break.
    if (!uplink.was_connected()) parts_.tell_user(fmt::format("step {}: {}", to_string(step.id), message));
    uplink.report({message});
    terminate(true);
}

void Node::terminate(bool ask_first) {
    log::debug("ending this node's tasks");
    ending_ = true;
    reporter.step_is_ending();
    parts_.network.stop_lingering();
    parts_.tasks.terminate(timing::output_drain, step.ending.kill_wait(), ask_first);
}

Duration Node::linger() const {
    const Duration longest = std::min<Duration>(step.settings.silence_limit, timing::longest_goodbye);
    const bool worth_it = !ending_ && local_ranks.in_use() && !uplink.messenger().end_of(coordinator_peer);
    return std::max(worth_it ? longest - (loop.now() - *leaving_since_) : Duration(), timing::brief_goodbye);
}

void Node::leave_peers(Action done) {
    leaving_since_ = loop.now();
    reporter.flush();
    if (parts_.traced) uplink.tell(timeline.trace());
    // Slurm's switch plugins take a fabric back as soon as the tasks have ended.
    const bool on_fabric =
        step.settings.transport == TransportKind::ucx || step.settings.transport == TransportKind::ofi;
    parts_.network.leave(on_fabric ? timing::brief_goodbye : linger(), [this, done = std::move(done)] {
        report_undelivered();
        done();
    });
}

void Node::report_undelivered() {
    for (const LinkStatus& link : parts_.network.status()) {
        const auto outage = parts_.network.outage_of(link.peer);
        const bool stalls = link.state == LinkStatus::State::stalled;
        if (!outage || ending_ || (!stalls && loop.now() - outage->since < timing::stalled_link)) continue;
        return uplink.tell(control::LinkLost{node_of_peer(link.peer), outage->reason, stalls, true});
    }
}

// A node on which a rank has died waits for srun's verdict, which may bring a line for its log or ask for a core file.
void Node::leave_coordinator(const Action& done) {
    const RankSet dead = local_ranks.select(RankSet::all(step.layout.size()), [this](const RankState& rank) {
        return rank.died() && (!ending_ || WCOREDUMP(rank.program_end().value_or(0)));
    });
    const Action leave = [this, done] { uplink.leave(linger(), done); };
    const Action leave_after_core = [this, leave] {
        if (!reads_core_) return leave();
        after_core_ = leave;
    };
    if (dead.empty()) return leave_after_core();
    uplink.ask(control::GetVerdict{}, timing::better_cause + timing::last_reports,
               [this, leave_after_core](const Result<control::Terminate>& order) {
                   if (order) log_verdict(*order);
                   leave_after_core();
               });
}

}  // namespace pmix_custom
