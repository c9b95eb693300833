#include "scale/played_nodes.h"

#include <numeric>
#include <set>

#include "collective/round_queue.h"
#include "scale/lone_agent.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom::scale {
namespace {

constexpr auto link_timeout = 30s;

std::unique_ptr<Transport> listening_transport(EventLoop& loop) {
    auto transport = std::make_unique<TcpTransport>(loop, link_timeout);
    must(transport->listen({}, 1, {"127.0.0.1"}));
    return transport;
}

Step seen_from(Step step, NodeId node) {
    step.self = node;
    return step;
}

std::vector<NodeId> subtree_of(NodeId top, const std::vector<NodeId>& nodes, uint32_t width) {
    std::vector<NodeId> subtree{top};
    for (size_t at = 0; at < subtree.size(); ++at) {
        const Trees trees = Trees::around(subtree[at], nodes, width).value();
        std::copy(trees.wide.children.begin(), trees.wide.children.end(), std::back_inserter(subtree));
    }
    return subtree;
}

}  // namespace

PlayedNodes::Neighbour::Neighbour(EventLoop& loop, Step its_step, const Ticket& ticket, control::Join join)
    : step(std::move(its_step)),
      control_transport(loop, link_timeout),
      uplink(loop, loop, control_transport, ticket,
             {tcp::endpoint_text("127.0.0.1", ticket.port), peer_for_agent(step.local_ranks().front()), link_timeout}),
      network(loop, loop, step, ticket.secret, uplink, listening_transport(loop)) {
    join.addresses = network.addresses();
    uplink.tell(join);
    Messenger& root = network.messenger();
    root.on<collective::Ready>([this, &root](PeerId from, const auto&) { root.tell(from, rounds.front()); });
    root.on<collective::Outcome>([this](PeerId, const auto&) {
        rounds.pop_front();
        begin_round();
    });
    root.on<collective::Piece>([](PeerId, const auto&) {});
    root.on<collective::Probe>([](PeerId, const auto&) {});
}

void PlayedNodes::Neighbour::begin_round() {
    if (rounds.empty()) return;
    const auto& [id, data] = rounds.front();
    if (data.size() <= collective::Tuning().eager_bytes)
        return network.messenger().tell(peer_for_node(0), rounds.front());
    network.messenger().tell(peer_for_node(0), collective::Offer{id, static_cast<uint32_t>(data.size())});
}

PlayedNodes::PlayedNodes(const Layout& layout, const Ticket& ticket, const control::Join& join,
                         const std::vector<Round>& rounds)
    : loop_(must(EventLoop::create())) {
    const Step step{ticket.step, layout, must(resolve_settings({}, {})), 0, 0, {}, {}, {}};
    std::vector<NodeId> nodes(layout.node_count());
    std::iota(nodes.begin(), nodes.end(), 0);
    const Trees root = Trees::around(0, nodes, join.tree_width).value();
    std::set<NodeId> around_root(root.wide.children.begin(), root.wide.children.end());
    around_root.insert(root.narrow.children.begin(), root.narrow.children.end());

    for (const NodeId node : around_root) {
        Neighbour& neighbour = neighbours_.emplace_back(*loop_, seen_from(step, node), ticket, join);
        if (!root.wide.has_child(node)) continue;
        for (const Round& round : rounds) {
            std::string data;
            for (const NodeId below : subtree_of(node, nodes, join.tree_width)) data += round.data_of(below);
            bytes_ += data.size();
            neighbour.rounds.push_back({round.id, Bytes(std::move(data))});
        }
        neighbour.begin_round();
    }
    thread_ = std::thread([this] { must(loop_->run()); });
}

PlayedNodes::~PlayedNodes() {
    loop_->post([this] { loop_->stop(); });
    thread_.join();
}

}  // namespace pmix_custom::scale
