// Links over a fabric. All links to one process share a route, which outlives them: tearing down a library's
// connection is slow, and would race with the last packets on it.
#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <string>

#include "base/callbacks.h"
#include "transport/fabric/packet.h"
#include "transport/fabric/poller.h"
#include "transport/module.h"

namespace pmix_custom::fabric {

class FabricLink;

class FabricTransport final : public Transport {
public:
    FabricTransport(const TransportRequest& request, std::unique_ptr<Fabric> fabric);

    std::vector<Address> addresses() const override;
    void on_accept(AcceptHandler handler) override { accept_handler_ = std::move(handler); }
    Result<std::unique_ptr<Link>> dial(const Address& address) override;

    // The links call these.
    Loop& loop() { return loop_; }
    Fabric& fabric() { return *fabric_; }
    Duration link_timeout() const { return link_timeout_; }
    void poll_soon() { poller_.poll_soon(); }
    void add(LinkId id, FabricLink& link) { links_[id] = &link; }
    void remove(LinkId id) { links_.erase(id); }

private:
    Result<RouteId> route_to(const std::string& name);
    void drop_unused_routes();

    // The next functions run callbacks, which may destroy the transport.
    void handle(Events& events);
    void hear(const Bytes& raw);
    void accept(Packet open);
    void break_route(const Events::BrokenRoute& broken);

    EventLoop& loop_;
    Duration link_timeout_;
    size_t max_routes_;
    std::unique_ptr<Fabric> fabric_;
    Poller poller_;
    AcceptHandler accept_handler_;
    std::map<std::string, RouteId> routes_;  // by the process's name
    std::map<LinkId, FabricLink*> links_;    // each has an owner, and removes itself
    Lifetime lifetime_;
};

// A module's entry point.
template <std::derived_from<Fabric> Library>
Result<std::unique_ptr<Transport>> open_transport(const TransportRequest& request) {
    auto fabric = Library::open(request);
    if (!fabric) return failure_of(fabric);
    return std::make_unique<FabricTransport>(request, std::move(*fabric));
}

// A link's number is random, so that a stranger can't guess it.
uint64_t random_number();

}  // namespace pmix_custom::fabric
