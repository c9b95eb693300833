// Plays the rest of a step towards its node 0, over real links. Node 0 is the root of both trees, so it has the most to
// do: it takes in all the data, and sends the result out twice.
#pragma once

#include <list>
#include <thread>

#include "io/event_loop.h"
#include "node/links.h"
#include "protocol/collective.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom::scale {

class PlayedNodes {
public:
    struct Round {
        CollectiveId id;
        std::function<std::string(NodeId)> data_of;
    };

    // Makes all the data now, and then waits for the root in a thread of its own. `join` is what the root will say.
    PlayedNodes(const Layout& layout, const Ticket& ticket, const control::Join& join,
                const std::vector<Round>& rounds);
    ~PlayedNodes();

    // What the played nodes bring to all the rounds.
    size_t bytes() const { return bytes_; }

private:
    // A neighbour of the root. If it is a child in the wide tree, it speaks for all the nodes below it.
    struct Neighbour {
        Neighbour(EventLoop& loop, Step its_step, const Ticket& ticket, control::Join join);
        void begin_round();

        Step step;
        TcpTransport control_transport;
        Uplink uplink;
        PeerNetwork network;
        std::list<collective::Contribution> rounds;
    };

    std::unique_ptr<EventLoop> loop_;
    std::list<Neighbour> neighbours_;
    size_t bytes_ = 0;
    std::thread thread_;
};

}  // namespace pmix_custom::scale
