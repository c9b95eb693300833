#include "agent/peer_network.h"

#include "base/log.h"
#include "transport/module.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom {
namespace {

// A message's own fields, of which a set of ranks can be the largest.
constexpr uint32_t envelope_bytes = 96U << 20U;

std::unique_ptr<Transport> open_relay(Loop& loop, NodeId self, Uplink& uplink) {
    auto relay = std::make_unique<RelayTransport>(loop, self, [&uplink](NodeId to, const RelayPacket& packet) {
        uplink.tell(control::Relayed{to, packet});
    });
    uplink.messenger().on<control::Relayed>([relay = relay.get()](NodeId, const control::Relayed& message) {
        relay->receive(message.node, message.packet);
    });
    return relay;
}

Result<std::unique_ptr<Transport>> open_transport(EventLoop& loop, const Step& step, const launch::SiteInfo& site,
                                                  Uplink& uplink) {
    Settings settings = step.settings;
    if (settings.transport == TransportKind::relay) return open_relay(loop, step.self, uplink);
    if (!settings.port_range) settings.port_range = site.srun_ports;
    auto hosts = tcp::local_hosts(site.node_address, settings.networks);
    if (!hosts)
        return fail("{}{}. Check that setting and the node's interfaces", hosts.error().message,
                    settings.networks.empty() ? "" : "=" + site.mpi_conf.at("PMIxNetwork"));
    if (settings.transport != TransportKind::tcp) {
        return open_transport_module(MODULE_DIRECTORY, {loop, settings, step.layout.node_count(), std::move(*hosts)});
    }

    auto tcp = std::make_unique<TcpTransport>(loop, settings.silence_limit);
    if (step.layout.node_count() == 1) return tcp;
    const auto port = tcp->listen(settings.port_range, step.layout.node_count(), std::move(*hosts));
    if (port) return tcp;
    return fail("{}. Widen {}, or set SLURM_PMIX_TRANSPORT=relay", port.error().message,
                step.settings.port_range ? "PMIxPortRange" : "SrunPortRange");
}

}  // namespace

Result<std::unique_ptr<PeerNetwork>> PeerNetwork::open(EventLoop& loop, const Clock& clock, const Step& step,
                                                       const crypto::Secret& secret, const launch::SiteInfo& site,
                                                       Uplink& uplink) {
    auto transport = open_transport(loop, step, site, uplink);
    if (!transport) return failure_of(transport);

    PeerTable::Options options;
    options.self = {step.id, step.self, secret};
    options.peer_count = step.layout.node_count();
    options.limits = Limits::for_payloads_of(step.settings.max_fence_bytes + envelope_bytes);
    // A peer that is reachable but slow to answer is late, and the watchdog explains that better.
    options.connect_timeout = step.settings.timeout + 30s;
    options.locate = [&uplink, timeout = step.settings.timeout](NodeId node, Callback<std::vector<Address>> found) {
        uplink.ask(control::Locate{node}, timeout, std::move(found));
    };
    options.name_of = [&step](NodeId node) { return step.layout.name_of(node); };
    return std::unique_ptr<PeerNetwork>(
        new PeerNetwork(loop, clock, step.settings.transport, std::move(*transport), std::move(options)));
}

PeerNetwork::PeerNetwork(EventLoop& loop, const Clock& clock, TransportKind kind, std::unique_ptr<Transport> transport,
                         PeerTable::Options options)
    : kind_(kind),
      transport_(std::move(transport)),
      table_(loop, *transport_, std::move(options)),
      messenger_(loop, clock, table_) {}

void PeerNetwork::leave(Action done) {
    LinkStatus total;
    size_t used = 0;
    for (const LinkStatus& link : status()) {
        total.sent_bytes += link.sent_bytes;
        total.received_bytes += link.received_bytes;
        used += link.sent_bytes + link.received_bytes > 0 ? 1 : 0;
    }
    log::debug("transport {}: sent {} bytes, received {} bytes, {} links", to_string(kind_), total.sent_bytes,
               total.received_bytes, used);
    table_.leave(2s, std::move(done));
}

}  // namespace pmix_custom
