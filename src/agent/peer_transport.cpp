#include "agent/peer_transport.h"

#include "node/links.h"
#include "transport/module.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {
namespace {

Result<std::unique_ptr<Transport>> open_tcp(EventLoop& loop, const Settings& settings, uint32_t nodes,
                                            std::vector<std::string> hosts) {
    auto tcp = std::make_unique<TcpTransport>(loop, settings.link_timeout());
    if (nodes == 1) return tcp;
    if (const auto port = tcp->listen(settings.port_range, nodes, std::move(hosts)); !port) return failure_of(port);
    return tcp;
}

}  // namespace

std::optional<std::string> do_without_ucx(Settings& settings) {
    if (settings.transport != TransportKind::ucx || !settings.ucx_is_optional) return std::nullopt;
    if (access(MODULE_DIRECTORY "/transport_ucx.so", F_OK) == 0) return std::nullopt;
    settings.transport = TransportKind::tcp;
    return "PMIxDirectConnUCX is ignored: pmix_custom was built or installed without UCX, and uses TCP.";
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
    const uint32_t nodes = step.layout.node_count();
    auto transport = settings.transport == TransportKind::tcp
                         ? open_tcp(loop, settings, nodes, std::move(*hosts))
                         : open_transport_module(MODULE_DIRECTORY, {loop, settings, nodes, std::move(*hosts)});
    if (transport || transport.error().code != Errc::exists) return transport;
    return fail("{}. Widen {}, or set SLURM_PMIX_TRANSPORT=relay", transport.error().message,
                step.settings.port_range ? "PMIxPortRange" : "SrunPortRange");
}

}  // namespace pmix_custom
