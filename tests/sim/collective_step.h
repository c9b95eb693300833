// A step's agents, from the collectives down to the engine, and a model of what their coordinator does for them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "collective/collectives.h"
#include "sim/world/network.h"
#include "transport/relay/relay_transport.h"

namespace pmix_custom::sim {

class CollectiveStep {
public:
    struct Options {
        Weather weather;
        collective::Tuning tuning;
        Duration probe_period = 1s;
        bool relayed = false;
        bool warm_up = true;
        uint32_t dead_address_percent = 0;  // of nodes, whose first address leads nowhere
    };

    CollectiveStep(Scheduler& scheduler, Random& random, const Layout& layout, const Options& options);
    ~CollectiveStep();

    void start(NodeId node);
    void leave(NodeId node);  // in good order
    void kill(NodeId node);

    bool running(NodeId node) const { return fates_.at(node) == Fate::running; }
    bool gone(NodeId node) const { return fates_.at(node) > Fate::running; }
    bool over() const { return ended_ == fates_.size(); }
    Collectives& collectives(NodeId node);
    Network& network() { return network_; }

    // The first lost link or missing member that an agent has reported. The coordinator would end the step for it.
    const std::optional<std::string>& verdict() const { return termination_; }

private:
    enum class Fate : uint8_t { unborn, running, left, killed };
    struct Agent;

    std::unique_ptr<Transport> transport_for(Agent& agent);
    void carry(NodeId from, NodeId to, const RelayPacket& packet);
    void locate(Agent& asker, NodeId node, Callback<std::vector<Address>> done);
    void report(std::string complaint);

    Scheduler& scheduler_;
    Random& random_;
    const Layout& layout_;
    Options options_;
    Network network_;
    std::vector<Fate> fates_;
    std::vector<std::vector<Address>> addresses_;
    std::map<std::pair<NodeId, NodeId>, TimePoint> last_relayed_;
    std::optional<std::string> termination_;
    size_t ended_ = 0;
    std::vector<std::unique_ptr<Agent>> agents_;
};

}  // namespace pmix_custom::sim
