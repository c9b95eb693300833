#pragma once

#include <string>

#include "job/layout.h"
#include "job/ticket.h"
#include "peer/control.h"
#include "peer/messenger.h"
#include "peer/peer_table.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

// A node's control link. It dials at once; whatever is sent meanwhile waits for the connection.
class Uplink {
public:
    struct Options {
        std::string srun_host;
        NodeId id = 0;  // see control::coordinator_id
        std::chrono::seconds silence_limit{};
        Duration patience{};  // with an srun that is reachable but stopped
    };

    Uplink(EventLoop& loop, const Clock& clock, const Ticket& ticket, const Options& options);

    template <class Notice>
    void tell(const Notice& notice) {
        messenger_.tell(control::coordinator_id, notice);
    }

    template <class Request>
    void ask(const Request& request, Duration timeout, Callback<typename Request::Reply> done) {
        messenger_.ask(control::coordinator_id, request, timeout, std::move(done));
    }

    // For what the coordinator sends us, and for its end.
    Messenger& messenger() { return messenger_; }

    // Has the step ended with this message. `heard` runs once the coordinator has it, or can't be told.
    void report(const control::Failed& failure, Callback<> heard = {});

    // As report(), in the words that every kind of client gets. The rank is to wait for `heard` before it exits, or its
    // peers' complaints could be taken for the first cause.
    void report_abort(const Layout& layout, Rank rank, int code, std::string_view text, Callback<> heard);

    bool was_connected() const { return table_.status().front().sent_bytes > 0; }
    void leave(Duration linger, Action done) { table_.leave(linger, std::move(done)); }

private:
    Duration patience_;
    TcpTransport transport_;
    PeerTable table_;
    Messenger messenger_;
};

}  // namespace pmix_custom
