#include "sim/collective_step.h"

#include "peer/peer_table.h"

namespace pmix_custom::sim {
namespace {

constexpr Duration linger = 10s;

}  // namespace

struct CollectiveStep::Agent {
    Agent(CollectiveStep& step, NodeId node)
        : id(node),
          loop(step.scheduler_),
          transport(step.transport_for(*this)),
          table(loop, *transport, table_options(step)),
          messenger(loop, loop, table),
          collectives(loop, loop, messenger, step.layout_, id, step.options_.tuning),
          prober(loop.timer([this, period = step.options_.probe_period] {
              collectives.probe(period);
              for (const auto& round : collectives.open_rounds()) {
                  for (const NodeId awaited : round.awaited) table.keep_in_touch(peer_for_node(awaited));
              }
              prober->start(period);
          })) {}

    PeerTable::Options table_options(CollectiveStep& step) {
        PeerTable::Options options;
        options.self = {{7, 0}, peer_for_node(id), {1, 2, 3}};
        options.peer_count = step.layout_.node_count();
        options.limits = Limits::for_payloads_of(64U << 20U);
        options.dialling = PeerTable::Dialling::on_demand;
        options.link_timeout = step.options_.weather.link_timeout;
        options.locate = [this, &step](PeerId peer, auto done) {
            step.locate(*this, node_of_peer(peer), std::move(done));
        };
        return options;
    }

    NodeId id;
    SimLoop loop;
    std::unique_ptr<Transport> transport;
    PeerTable table;
    Messenger messenger;
    Collectives collectives;
    std::unique_ptr<Timer> prober;
};

CollectiveStep::CollectiveStep(Scheduler& scheduler, Random& random, const Layout& layout, const Options& options)
    : scheduler_(scheduler),
      random_(random),
      layout_(layout),
      options_(options),
      network_(scheduler, random, options.weather),
      fates_(layout.node_count(), Fate::unborn),
      addresses_(layout.node_count()),
      agents_(layout.node_count()) {}

CollectiveStep::~CollectiveStep() = default;

Collectives& CollectiveStep::collectives(NodeId node) {
    return agents_.at(node)->collectives;
}

void CollectiveStep::start(NodeId node) {
    if (fates_.at(node) != Fate::unborn) return;
    fates_[node] = Fate::running;
    Agent& agent = *(agents_[node] = std::make_unique<Agent>(*this, node));
    if (random_.percent(options_.dead_address_percent)) addresses_[node] = {Network::dead_address};
    addresses_[node].push_back(agent.transport->addresses().front());

    agent.messenger.on_gone([this, node](PeerId peer, const Error& reason) {
        if (reason.code == Errc::lost)
            report(fmt::format("node {} lost node {}: {}", node, number_of(peer), reason.message));
    });
    agent.collectives.on_member_gone([this, node](const CollectiveId& /*id*/, NodeId gone, const Error& reason) {
        report(fmt::format("node {} misses node {}: {}", node, gone, reason.message));
    });
    agent.prober->start(options_.probe_period);
    if (options_.warm_up) agent.collectives.warm_up();
}

void CollectiveStep::leave(NodeId node) {
    if (!running(node)) return;
    fates_[node] = Fate::left;
    agents_[node]->table.leave(linger, [this, node] { kill(node); });
}

void CollectiveStep::kill(NodeId node) {
    if (fates_.at(node) == Fate::unborn || agents_[node]) ++ended_;
    if (fates_[node] != Fate::left) fates_[node] = Fate::killed;
    agents_[node].reset();
}

void CollectiveStep::report(std::string complaint) {
    if (!termination_) termination_ = std::move(complaint);
}

// The answer may be out of date when it arrives. An agent says goodbye to its peers first, and only then to us.
void CollectiveStep::locate(Agent& asker, NodeId node, Callback<std::vector<Address>> done) {
    if (fates_.at(node) == Fate::unborn) {
        return asker.loop.after(20ms, [=, this, &asker] { locate(asker, node, done); });
    }
    Result<std::vector<Address>> answer = addresses_[node];
    if (fates_[node] == Fate::killed) answer = fail(Errc::lost, "it was killed");
    if (fates_[node] == Fate::left && !agents_[node]) answer = fail(Errc::left, "it has finished");
    asker.loop.after(network_.delay() + network_.delay(), [done = std::move(done), answer] { done(answer); });
}

std::unique_ptr<Transport> CollectiveStep::transport_for(Agent& agent) {
    if (!options_.relayed) return network_.transport(agent.loop, agent.id);
    return std::make_unique<RelayTransport>(
        agent.loop, agent.id,
        [this, from = agent.id](NodeId to, const RelayPacket& packet) { carry(from, to, packet); });
}

void CollectiveStep::carry(NodeId from, NodeId to, const RelayPacket& packet) {
    TimePoint& arrival = last_relayed_[{from, to}];
    arrival = std::max(arrival, scheduler_.now() + network_.delay());
    scheduler_.at(arrival, [=, this] {
        if (agents_[to]) {
            dynamic_cast<RelayTransport&>(*agents_[to]->transport).receive(from, packet);
        } else if (packet.kind != RelayPacket::Kind::reset) {
            carry(to, from, packet.bounce());
        }
    });
}

}  // namespace pmix_custom::sim
