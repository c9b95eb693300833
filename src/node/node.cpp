#include "node/node.h"

#include "base/log.h"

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
      local_ranks(loop, step.local_ranks()),
      collectives(loop, parts.clock, peers, step.layout, step.self, tuning_for(step.settings)),
      reporter(loop, step, local_ranks, peers, collectives, uplink),
      watchdog(loop, parts.clock, step, local_ranks, collectives, reporter, uplink,
               [&tasks = parts.tasks] { return tasks.all_stopped(); }),
      timeline(parts.traced),
      parts_(std::move(parts)) {
    local_ranks.listen([this](const RankState& state) {
        if (state.ended || state.stage != Stage::connected) return;
        // It will soon fence, and it has more start-up to do while the link is made.
        collectives.warm_up();
        timeline.add(control::Span::Kind::rank_connect, ready_, state.rank);
        end_without_coordinator();
    });

    Messenger& coordinator = uplink.messenger();
    coordinator.on<control::Terminate>([this](PeerId, control::Terminate) { terminate(); });
    coordinator.serve<control::Inspect>([this](PeerId, control::Inspect, const Callback<control::NodeStatus>& reply) {
        watchdog.list([this, reply](std::vector<control::Wait> waits) {
            reply(control::NodeStatus{local_ranks.all(), std::move(waits), parts_.network.status(),
                                      step.settings.transport});
        });
    });
    coordinator.on_gone([this](PeerId, const Error& reason) {
        coordinator_gone_ = reason;
        end_without_coordinator();
    });
}

void Node::join(std::string pmix_series) {
    ready_ = loop.now();
    const Settings& settings = step.settings;
    uplink.tell(control::Join{parts_.network.addresses(), settings.transport, settings.tree_width,
                              std::move(pmix_series), settings.fault_tolerant});
}

void Node::join_collective(const CollectiveId& id, const Bytes& data, Callback<Bytes> done) {
    const TimePoint began = loop.now();
    collectives.join(id, data, [this, id, began, brought = data.size(), done = std::move(done)](Result<Bytes> result) {
        if (!result) {
            log::error("a {} of {} failed: {}", name_of(id.kind), id.ranks.describe(), result.error().message);
            reporter.call_failed(result.error());
            return reporter.ends_step(result.error()) ? hold_until_terminated(done) : done(std::move(result));
        }
        timeline.add(control::Span::Kind::collective, began, result->size(), id.kind);
        if (log::enabled(log::Level::debug)) {
            log::debug("{} of {}: {} bytes from here, {} bytes in all, {:.3f} ms", name_of(id.kind),
                       id.ranks.describe(), brought, result->size(), milliseconds(loop.now() - began));
        }
        done(std::move(result));
    });
}

void Node::terminate() {
    reporter.step_is_ending();
    parts_.tasks.terminate(timing::output_drain, timing::term_to_kill);
}

// Nobody is left to explain a failure or to end the step, so ranks that depend on others must not go on.
void Node::end_without_coordinator() {
    if (!coordinator_gone_ || !local_ranks.in_use() || leaving_ || !parts_.tasks.any_running()) return;
    const std::string message = fmt::format(
        "{} has no contact with srun at {} ({}), and is ending its tasks. Check the network, and that "
        "the firewall opens SrunPortRange.",
        step.node_name(), uplink.address(), std::exchange(coordinator_gone_, {})->message);
    // Otherwise srun sees the link end too, and it is srun that tells the user.
    uplink.was_connected() ? log::error("{}", message) : parts_.tell_user(message);
    terminate();
}

void Node::leave(Action done) {
    leaving_ = true;
    reporter.flush();
    if (parts_.traced) uplink.tell(timeline.trace());
    parts_.network.leave(std::move(done));
}

}  // namespace pmix_custom
