// A node's links to the step's other nodes.
#pragma once

#include <memory>

#include "node/step.h"
#include "node/uplink.h"

namespace pmix_custom {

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
