// A node's links: one to the coordinator, and one to each node that it needs.
#pragma once

#include <memory>

#include "node/step.h"
#include "peer/messenger.h"
#include "peer/peer_table.h"
#include "protocol/control.h"
#include "protocol/ticket.h"

namespace pmix_custom {

// A node's control link to the coordinator in srun.
// The link is dialled at once; whatever is sent meanwhile waits for the connection.
class Uplink {
public:
    struct Options {
        Address srun;
        PeerId self{};
        // If given, a connection that breaks is made again. A task's hook tries once, as it may
        // be speaking to an srun of another release.
        std::optional<Duration> link_timeout;
    };

    Uplink(Loop& loop, const Clock& clock, Transport& transport, const Ticket& ticket, const Options& options);

    template <class Notice>
    void tell(const Notice& notice) {
        messenger_.tell(coordinator_peer, notice);
    }
    template <class Request>
    void ask(const Request& request, Duration timeout, Callback<typename Request::Reply> done) {
        messenger_.ask(coordinator_peer, request, timeout, std::move(done));
    }
    // For what the coordinator sends us, and for its end.
    Messenger& messenger() { return messenger_; }

    // Has the step ended with this message. `heard` runs once the coordinator has decided, or can't be told.
    void report(const control::Failed& failure, Callback<> heard = {});

    const Address& address() const { return options_.srun; }
    bool was_connected() const { return table_.status().front().sent_bytes > 0; }
    std::optional<Outage> outage() const { return table_.outage_of(coordinator_peer); }
    void leave(Duration linger, Action done) { table_.leave(linger, std::move(done)); }

private:
    Options options_;
    PeerTable table_;
    Messenger messenger_;
};

// A node's links to the step's other nodes.
class PeerNetwork {
public:
    // The coordinator says where each peer is.
    PeerNetwork(Loop& loop, const Clock& clock, const Step& step, const crypto::Secret& secret, Uplink& uplink,
                std::unique_ptr<Transport> transport);

    Messenger& messenger() { return messenger_; }
    std::vector<Address> addresses() const { return transport_->addresses(); }
    std::vector<LinkStatus> status() const { return table_.status(); }

    void keep_in_touch(PeerId peer) { table_.keep_in_touch(peer); }
    std::optional<Outage> outage_of(PeerId peer) const { return table_.outage_of(peer); }
    // Whether reaching the peer takes the control link too.
    bool needs_coordinator(PeerId peer) const { return kind_ == TransportKind::relay || table_.is_locating(peer); }

    // Says goodbye to every peer, and logs what the transport carried.
    void leave(Duration linger, Action done);
    void stop_lingering() { table_.stop_lingering(); }

private:
    TransportKind kind_;
    std::unique_ptr<Transport> transport_;
    PeerTable table_;
    Messenger messenger_;
};

// The transport whose links are tunnels through the control link.
std::unique_ptr<Transport> open_relay(Loop& loop, NodeId self, Uplink& uplink);

}  // namespace pmix_custom
