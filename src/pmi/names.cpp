#include "pmi/names.h"

#include "protocol/services.h"

namespace pmix_custom::pmi {
namespace {

Callback<Empty> acknowledge(const Reply& reply) {
    return [reply](const Result<Empty>& done) { done ? reply.succeed() : reply.refuse(done.error()); };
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
        // Slurm's client reads the one, MPICH's the other.
        reply.succeed({{"found", "TRUE"}, {"value", port}, {"port", port}});
    });
}

void unpublish(Node& node, Rank rank, const request::Unpublish& request, const Reply& reply) {
    service::Unpublish message;
    message.publisher = rank;
    message.keys = {request.name};
    node.ask_coordinator(message, acknowledge(reply));
}

}  // namespace pmix_custom::pmi
