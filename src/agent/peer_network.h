#pragma once

#include <memory>

#include "launch/messages.h"
#include "node/step.h"
#include "peer/uplink.h"

namespace pmix_custom {

// The links to the step's other nodes, over the transport that the settings choose.
class PeerNetwork {
public:
    static Result<std::unique_ptr<PeerNetwork>> open(EventLoop& loop, const Clock& clock, const Step& step,
                                                     const crypto::Secret& secret, const launch::SiteInfo& site,
                                                     Uplink& uplink);

    Messenger& messenger() { return messenger_; }
    std::vector<Address> addresses() const { return transport_->addresses(); }
    std::vector<LinkStatus> status() const { return table_.status(); }

    // Says goodbye to every peer, and logs what the transport carried.
    void leave(Action done);

private:
    PeerNetwork(EventLoop& loop, const Clock& clock, TransportKind kind, std::unique_ptr<Transport> transport,
                PeerTable::Options options);

    TransportKind kind_;
    std::unique_ptr<Transport> transport_;
    PeerTable table_;
    Messenger messenger_;
};

}  // namespace pmix_custom
