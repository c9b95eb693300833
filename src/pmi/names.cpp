#include "pmi/names.h"

#include "base/log.h"
#include "base/wire.h"
#include "protocol/services.h"

namespace pmix_custom::pmi {
namespace {

Callback<Empty> acknowledge(const Reply& reply) {
    return [reply](const Result<Empty>& done) { done ? reply.succeed() : reply.refuse(done.error()); };
}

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

void publish(Node& node, Rank rank, const request::Publish& request, const Reply& reply) {
    service::Publish message;
    message.publisher = rank;
    message.entries[request.name] = {true, Bytes(request.port)};
    node.ask_coordinator(message, acknowledge(reply));
}

void look_up(Node& node, Rank rank, const request::Lookup& request, const Reply& reply) {
    service::Lookup message;
    message.seeker = {node.step.id, rank};
    message.node_name = node.step.node_name();
    message.keys = {request.name};
    node.ask_coordinator(message, [reply](const Result<service::Lookup::Reply>& found) {
        if (!found) return reply.refuse(found.error());
        if (found->empty() || !found->front().value.is_text) return reply.refuse({Errc::not_found, "no such port"});
        const std::string port(found->front().value.content.view());
        if (reply.is_pmi1()) return reply.succeed({{"port", port}});
        // Slurm's client and MPICH's expect the answer under different names.
        reply.succeed({{"found", "TRUE"}, {"value", port}, {"port", port}});
    });
}

void unpublish(Node& node, Rank rank, const request::Unpublish& request, const Reply& reply) {
    service::Unpublish message;
    message.publisher = rank;
    message.keys = {request.name};
    node.ask_coordinator(message, acknowledge(reply));
}

void spawn(Node& node, Rank parent, const request::Spawn& request, const Reply& reply) {
    const Bytes preput = wire::encode(request.preput).flatten();
    node.spawn(parent, request.programs, [&node, parent, preput, reply](const Result<StepId>& step) {
        if (!step) return refuse(parent, reply, step.error());
        publish_preput(node, parent, *step, preput, reply);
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
