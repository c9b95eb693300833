// A node's control link to the coordinator in srun.
#pragma once

#include "peer/messenger.h"
#include "peer/peer_table.h"
#include "protocol/control.h"
#include "protocol/ticket.h"

namespace pmix_custom {

// It dials at once; whatever is sent meanwhile waits for the connection.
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

}  // namespace pmix_custom
