#include "node/links.h"

#include "base/log.h"
#include "transport/relay/relay_transport.h"

namespace pmix_custom {
namespace {

PeerTable::Options table_options(const Ticket& ticket, const Uplink::Options& uplink) {
    const Address address = uplink.srun;
    PeerTable::Options options;
    options.self = {ticket.step, uplink.self, ticket.secret};
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    if (uplink.link_timeout) {
        options.dialling = PeerTable::Dialling::always;
        options.link_timeout = *uplink.link_timeout;
    }
    options.locate = [address](PeerId, const Callback<std::vector<Address>>& found) { found(std::vector{address}); };
    options.name_of = [address](PeerId) { return "srun at " + address; };
    return options;
}

// A message's own fields, of which a set of ranks can be the largest.
constexpr uint32_t envelope_bytes = 96U << 20U;

PeerTable::Options peer_options(const Step& step, const crypto::Secret& secret, Uplink& uplink) {
    PeerTable::Options options;
    options.self = {step.id, peer_for_node(step.self), secret};
    options.peer_count = step.layout.node_count();
    options.limits = Limits::for_payloads_of(step.settings.max_fence_bytes + envelope_bytes);
    options.dialling = PeerTable::Dialling::on_demand;
    options.link_timeout = step.settings.link_timeout();
    options.locate = [&uplink](PeerId peer, Callback<std::vector<Address>> found) {
        uplink.ask(control::Locate{node_of_peer(peer)}, no_deadline,
                   [&uplink, found = std::move(found)](auto addresses) {
                       // The coordinator's own end says nothing of the peer.
                       if (addresses || !uplink.messenger().end_of(coordinator_peer)) found(std::move(addresses));
                   });
    };
    options.name_of = [&step](PeerId peer) { return step.layout.name_of(node_of_peer(peer)); };
    return options;
}

}  // namespace

Uplink::Uplink(Loop& loop, const Clock& clock, Transport& transport, const Ticket& ticket, const Options& options)
    : options_(options), table_(loop, transport, table_options(ticket, options)), messenger_(loop, clock, table_) {
    table_.connect(coordinator_peer);
}

void Uplink::report(const control::Failed& failure, Callback<> heard) {
    log::error("{}", failure.message);
    ask(failure, no_deadline, [heard = std::move(heard)](const Result<Empty>& reply) {
        if (heard) heard(reply.map([](Empty) {}));
    });
}

std::unique_ptr<Transport> open_relay(Loop& loop, NodeId self, Uplink& uplink) {
    auto relay = std::make_unique<RelayTransport>(loop, self, [&uplink](NodeId to, const RelayPacket& packet) {
        uplink.tell(control::Relayed{to, packet});
    });
    uplink.messenger().on<control::Relayed>([relay = relay.get()](PeerId, const control::Relayed& message) {
        relay->receive(message.node, message.packet);
    });
    return relay;
}

PeerNetwork::PeerNetwork(Loop& loop, const Clock& clock, const Step& step, const crypto::Secret& secret, Uplink& uplink,
                         std::unique_ptr<Transport> transport)
    : kind_(step.settings.transport),
      transport_(std::move(transport)),
      table_(loop, *transport_, peer_options(step, secret, uplink)),
      messenger_(loop, clock, table_) {}

void PeerNetwork::leave(Duration linger, Action done) {
    LinkStatus total;
    size_t used = 0;
    for (const LinkStatus& link : status()) {
        total.sent_bytes += link.sent_bytes;
        total.received_bytes += link.received_bytes;
        used += link.sent_bytes + link.received_bytes > 0 ? 1 : 0;
    }
    log::debug("transport {}: sent {} bytes, received {} bytes, {} links", to_string(kind_), total.sent_bytes,
               total.received_bytes, used);
    table_.leave(linger, std::move(done));
}

}  // namespace pmix_custom
