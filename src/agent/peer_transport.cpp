#include "agent/peer_transport.h"

#include "base/log.h"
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

// Stock's switch for UCX is set for a whole cluster, in which some nodes may have no UCX or not its device. So every
// node listens on TCP too, and two nodes use TCP unless both have UCX.
class OptionalUcx final : public Transport {
public:
    // Either may be null.
    OptionalUcx(std::unique_ptr<Transport> ucx, std::unique_ptr<Transport> tcp)
        : ucx_(std::move(ucx)), tcp_(std::move(tcp)) {}

    std::vector<Address> addresses() const override {
        std::vector<Address> all = ucx_ ? ucx_->addresses() : std::vector<Address>();
        for (const Address& address : tcp_ ? tcp_->addresses() : std::vector<Address>())
            all.push_back(std::string(ucx_ ? beside_ucx : without_ucx) + address);
        return all;
    }

    void on_accept(AcceptHandler handler) override {
        if (ucx_) ucx_->on_accept(handler);
        if (tcp_) tcp_->on_accept(handler);
    }

    // After `unsupported`, the peer's next address is dialled at once.
    Result<std::unique_ptr<Link>> dial(const Address& address) override {
        const bool is_tcp = address.starts_with(without_ucx) || address.starts_with(beside_ucx);
        if (!is_tcp && ucx_) return ucx_->dial(address);
        if (is_tcp && tcp_ && (!ucx_ || address.starts_with(without_ucx)))
            return tcp_->dial(address.substr(address.find('/') + 1));
        return fail(Errc::unsupported, "not tried");
    }

private:
    static constexpr std::string_view without_ucx = "tcp/";
    static constexpr std::string_view beside_ucx = "spare tcp/";

    std::unique_ptr<Transport> ucx_;
    std::unique_ptr<Transport> tcp_;
};

Result<std::unique_ptr<Transport>> open_optional_ucx(const TransportRequest& request, Uplink& uplink) {
    auto ucx = open_transport_module(MODULE_DIRECTORY, request);
    auto tcp = open_tcp(request.loop, request.settings, request.node_count, request.hosts);
    if (!ucx && !tcp) return tcp;
    if (!ucx) {
        log::info("{}", ucx.error().message);
        uplink.tell(control::Notice{
            fmt::format("PMIxDirectConnUCX is ignored, and TCP is used, where a node {}.", ucx.error().message)});
    }
    return std::make_unique<OptionalUcx>(ucx ? std::move(*ucx) : nullptr, tcp ? std::move(*tcp) : nullptr);
}

}  // namespace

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
    const TransportRequest request{loop, settings, nodes, std::move(*hosts)};
    auto transport = [&] {
        if (settings.transport == TransportKind::tcp) return open_tcp(loop, settings, nodes, request.hosts);
        if (settings.transport == TransportKind::ucx && settings.ucx_is_optional)
            return open_optional_ucx(request, uplink);
        return open_transport_module(MODULE_DIRECTORY, request);
    }();
    if (transport || transport.error().code != Errc::exists) return transport;
    return fail("{}. Widen {}, or set SLURM_PMIX_TRANSPORT=relay", transport.error().message,
                step.settings.port_range ? "PMIxPortRange" : "SrunPortRange");
}

}  // namespace pmix_custom
