#include "agent/peer_transport.h"

#include "node/peer_network.h"
#include "transport/module.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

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

    auto tcp = std::make_unique<TcpTransport>(loop, settings.link_timeout());
    if (step.layout.node_count() == 1) return tcp;
    const auto port = tcp->listen(settings.port_range, step.layout.node_count(), std::move(*hosts));
    if (port) return tcp;
    return fail("{}. Widen {}, or set SLURM_PMIX_TRANSPORT=relay", port.error().message,
                step.settings.port_range ? "PMIxPortRange" : "SrunPortRange");
}

}  // namespace pmix_custom
