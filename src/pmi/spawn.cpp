#include "pmi/spawn.h"

#include "base/log.h"
#include "base/wire.h"
#include "peer/services.h"

namespace pmix_custom::pmi {
namespace {

// The parent learns the step's id only when the children are running, so they may be first to ask. A parent that speaks
// PMIx never publishes anything.
constexpr std::chrono::seconds bequest_patience = 10s;

std::string bequest_name(StepId children) {
    return "pmix_custom.pmi.bequest." + to_string(children);
}

// MPICH does not show its user the reason.
void refuse(Rank parent, const Reply& reply, const Error& reason) {
    log::info("rank {} could not spawn: {}", parent, reason.message);
    reply.refuse(reason);
}

void bequeath(Node& node, Rank parent, StepId children, const Bytes& bequest, const Reply& reply) {
    service::Publish message;
    message.publisher = parent;
    message.entries[bequest_name(children)] = {false, bequest};
    node.uplink.ask(message, node.step.settings.timeout, [parent, children, reply](const Result<Empty>& published) {
        if (!published) return refuse(parent, reply, published.error());
        Fields fields;
        if (!reply.is_pmi1()) fields.push_back({"jobid", to_string(children)});
        reply.succeed(fields);
    });
}

}  // namespace

void spawn(Node& node, Rank parent, const request::Spawn& request, const Reply& reply) {
    service::Spawn message;
    message.parent = parent;
    message.programs = request.programs;
    const Bytes bequest = wire::encode(request.bequest).flatten();
    node.uplink.ask(message, node.step.settings.timeout, [&node, parent, bequest, reply](const Result<StepId>& step) {
        step ? bequeath(node, parent, *step, bequest, reply) : refuse(parent, reply, step.error());
    });
}

void fetch_bequest(Node& node, Callback<Pairs> done) {
    service::Lookup message;
    message.seeker = {node.step.id, node.step.local_ranks().front()};
    message.node_name = node.step.node_name();
    message.keys = {bequest_name(node.step.id)};
    message.wait_for = 1;
    message.wait_seconds = bequest_patience.count();
    const Duration timeout = bequest_patience + node.step.settings.timeout;
    node.uplink.ask(message, timeout, [done = std::move(done)](const Result<service::Lookup::Reply>& found) {
        if (!found) return done(failure_of(found));
        done(wire::decode<Pairs>(found->empty() ? Bytes() : found->front().value.content));
    });
}

}  // namespace pmix_custom::pmi
