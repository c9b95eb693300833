#include "pmi/spawn.h"

#include "base/log.h"
#include "base/wire.h"
#include "protocol/services.h"

namespace pmix_custom::pmi {
namespace {

// The parent learns the step's id only when the children are running, so they may be first to ask. A parent that speaks
// PMIx never publishes anything.
constexpr std::chrono::seconds preput_patience = 10s;

std::string preput_name(StepId children) {
    return "pmix_custom.pmi.bequest." + to_string(children);
}

// MPICH does not show its user the reason.
void refuse(Rank parent, const Reply& reply, const Error& reason) {
    log::info("rank {} could not spawn: {}", parent, reason.message);
    reply.refuse(reason);
}

void publish_preput(Node& node, Rank parent, StepId children, const Bytes& preput, const Reply& reply) {
    service::Publish message;
    message.publisher = parent;
    message.entries[preput_name(children)] = {false, preput};
    node.ask_coordinator(message, [parent, children, reply](const Result<Empty>& published) {
        if (!published) return refuse(parent, reply, published.error());
        Fields fields;
        if (!reply.is_pmi1()) fields.push_back({"jobid", to_string(children)});
        reply.succeed(fields);
    });
}

}  // namespace

void spawn(Node& node, Rank parent, const request::Spawn& request, const Reply& reply) {
    const Bytes preput = wire::encode(request.preput).flatten();
    node.spawn(parent, request.programs, [&node, parent, preput, reply](const Result<StepId>& step) {
        step ? publish_preput(node, parent, *step, preput, reply) : refuse(parent, reply, step.error());
    });
}

void fetch_preput(Node& node, Callback<Pairs> done) {
    service::Lookup message;
    message.seeker = {node.step.id, node.step.local_ranks().front()};
    message.node_name = node.step.node_name();
    message.keys = {preput_name(node.step.id)};
    message.wait_for = 1;
    message.wait_seconds = preput_patience.count();
    node.look_up(message, [done = std::move(done)](const Result<service::Lookup::Reply>& found) {
        if (!found) return done(failure_of(found));
        done(wire::decode<Pairs>(found->empty() ? Bytes() : found->front().value.content));
    });
}

}  // namespace pmix_custom::pmi
