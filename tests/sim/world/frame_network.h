// Whole frames between the nodes' messengers, with no engine or handshake in between.
#pragma once

#include <memory>
#include <vector>

#include "collective/collectives.h"
#include "scheduler.h"

namespace pmix_custom::sim {

// Says when frames arrive. Whatever it says, those of one pair keep their order.
class Timing {
public:
    virtual ~Timing() = default;
    virtual void connect(NodeId /*from*/, NodeId /*to*/) {}
    virtual void carry(NodeId from, NodeId to, const Frame& frame, Action sent, Action arrived) = 0;
};

class FrameNetwork {
public:
    FrameNetwork(Scheduler& scheduler, Timing& timing, const Layout& layout, const collective::Tuning& tuning);
    ~FrameNetwork();

    Collectives& collectives(NodeId node);
    Messenger& messenger(NodeId node);

private:
    class Node;

    SimLoop loop_;
    Timing& timing_;
    std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace pmix_custom::sim
