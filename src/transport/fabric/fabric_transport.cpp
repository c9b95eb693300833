#include "transport/fabric/fabric_transport.h"

#include <bit>
#include <set>

#include "base/crypto.h"
#include "base/text.h"
#include "transport/fabric/fabric_link.h"

namespace pmix_custom::fabric {
namespace {

// We keep more routes than the acceptor lets strangers wait, so that strangers can't keep a true peer out.
constexpr size_t routes_for_strangers = 512;

}  // namespace

uint64_t random_number() {
    return std::bit_cast<std::array<uint64_t, 2>>(crypto::random_nonce())[0];
}

FabricTransport::FabricTransport(const TransportRequest& request, std::unique_ptr<Fabric> fabric)
    : loop_(request.loop),
      link_timeout_(request.settings.link_timeout()),
      max_routes_(request.node_count + routes_for_strangers),
      fabric_(std::move(fabric)),
      poller_(loop_, *fabric_, [this](Events& events) { handle(events); }) {}

std::vector<Address> FabricTransport::addresses() const {
    return {fmt::format("{}:{}", fabric_->scheme(), crypto::to_base64(fabric_->name()))};
}

Result<std::unique_ptr<Link>> FabricTransport::dial(const Address& address) {
    const size_t colon = address.rfind(':');
    const auto name = crypto::from_base64(address.substr(colon + 1));
    if (colon == Address::npos || !name || name->empty()) {
        return fail(Errc::malformed, "not an address of {}", fabric_->scheme());
    }
    if (const std::string scheme = address.substr(0, colon); scheme != fabric_->scheme()) {
        return fail(Errc::unsupported, "it uses {}, and we use {}", printable(scheme, 60), fabric_->scheme());
    }
    const auto route = route_to(*name);
    if (!route) return failure_of(route);
    return std::make_unique<FabricLink>(*this, LinkId{random_number(), true}, *route);
}

Result<RouteId> FabricTransport::route_to(const std::string& name) {
    if (const auto found = routes_.find(name); found != routes_.end()) return found->second;
    if (routes_.size() >= max_routes_) drop_unused_routes();
    if (routes_.size() >= max_routes_) return fail("already connected to {} processes", routes_.size());
    auto route = fabric_->connect(name);
    if (route) routes_[name] = *route;
    return route;
}

void FabricTransport::drop_unused_routes() {
    std::set<RouteId> used;
    for (const auto& [id, link] : links_) used.insert(link->route());
    std::erase_if(routes_, [&](const auto& entry) {
        if (used.contains(entry.second)) return false;
        fabric_->disconnect(entry.second);
        return true;
    });
}

// Bad news comes last, so that what a peer sent before it went is not lost.
void FabricTransport::handle(Events& events) {
    const auto alive = lifetime_.observe();
    for (Events::Completion& completion : events.completions) completion.done(std::move(completion.outcome));
    for (const Bytes& packet : events.packets) {
        if (!alive.expired()) hear(packet);
    }
    for (const Events::BrokenRoute& broken : events.broken_routes) {
        if (!alive.expired()) break_route(broken);
    }
}

// Packets for no link are normal: they cross the finish or reset that ended it.
void FabricTransport::hear(const Bytes& raw) {
    auto packet = Packet::decode(raw);
    if (!packet) return;
    if (const auto found = links_.find(packet->header.to); found != links_.end()) {
        found->second->hear(std::move(*packet));
    } else if (packet->header.kind == PacketHeader::Kind::open && !packet->header.to.dialler) {
        accept(std::move(*packet));
    }
}

void FabricTransport::accept(Packet open) {
    if (open.body.empty()) return;
    const auto route = route_to(std::string(open.body.view()));
    if (!route) return;  // there is no way to tell the dialler, whose own wait is bounded
    auto link = std::make_unique<FabricLink>(*this, open.header.to, *route);
    if (!accept_handler_) return link->close(CloseMode::hard);
    link->hear(std::move(open));
    accept_handler_(std::move(link));
}

void FabricTransport::break_route(const Events::BrokenRoute& broken) {
    fabric_->disconnect(broken.route);
    std::erase_if(routes_, [&](const auto& entry) { return entry.second == broken.route; });

    std::vector<LinkId> affected;
    for (const auto& [id, link] : links_) {
        if (link->route() == broken.route) affected.push_back(id);
    }
    const auto alive = lifetime_.observe();
    for (const LinkId id : affected) {
        if (alive.expired()) return;
        if (const auto found = links_.find(id); found != links_.end()) found->second->break_off(broken.reason);
    }
}

}  // namespace pmix_custom::fabric
