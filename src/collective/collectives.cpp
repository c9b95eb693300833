#include "collective/collectives.h"

#include <numeric>

namespace pmix_custom {
namespace {

using collective::RoundQueue;

constexpr size_t max_queues = size_t{1} << 16U;

std::vector<NodeId> all_nodes(const Layout& layout) {
    std::vector<NodeId> nodes(layout.node_count());
    std::iota(nodes.begin(), nodes.end(), 0);
    return nodes;
}

}  // namespace

Collectives::Collectives(Loop& loop, const Clock& clock, Messenger& peers, const Layout& layout, NodeId self,
                         collective::Tuning tuning)
    : context_{loop, clock, peers, tuning, [](const auto&...) {}},
      layout_(layout),
      self_(self),
      world_(RankSet::all(layout.size())),
      world_trees_(Trees::around(self, all_nodes(layout), tuning.width)) {
    route<collective::Offer>();
    route<collective::Ready>();
    route<collective::Contribution>();
    route<collective::Outcome>();
    route<collective::Piece>();
    route<collective::Probe>();
    route<collective::Broken>();
    peers.on_gone([this](PeerId, const Error&) {
        for (auto& [id, queue] : queues_) queue.check_neighbours();
    });
}

template <class Message>
void Collectives::route() {
    context_.peers.on<Message>([this](PeerId from, const Message& message) {
        bool in_order = true;
        auto taken = with_queue(message.id, [&](RoundQueue& queue) {
            // What was on its way when the queue broke is of no more use.
            in_order = queue.broken() || queue.receive(node_of_peer(from), message);
        });
        if (!in_order) taken = fail(Errc::malformed, "it sent a collective's message out of turn");
        if (!taken) context_.peers.drop(from, taken.error());
    });
}

// A queue exists only while it has an open round, so memory does not grow with the number of sets ever used.
template <class Step>
Result<> Collectives::with_queue(const CollectiveId& id, Step step) {
    auto found = queues_.find(id);
    if (found == queues_.end()) {
        if (queues_.size() >= max_queues)
            return fail(Errc::too_large, "over {} collectives are open. Wait for some before starting more",
                        max_queues);
        auto trees = trees_for(id.ranks);
        if (!trees) return fail(Errc::malformed, "this node has no part in a collective of {}", id.ranks.describe());
        found = queues_.try_emplace(id, context_, id, std::move(*trees)).first;
    }
    step(found->second);
    found->second.check_neighbours();
    if (found->second.idle()) queues_.erase(found);
    return {};
}

std::optional<Trees> Collectives::trees_for(const RankSet& ranks) const {
    if (ranks == world_) return world_trees_;
    if (!ranks.valid_for(layout_.size())) return std::nullopt;
    return Trees::around(self_, layout_.nodes_of(ranks), context_.tuning.width);
}

bool Collectives::is_of_world(const CollectiveId& id) const {
    return (id.kind == Activity::fence || id.kind == Activity::pmi_barrier) && id.label.empty() && id.ranks == world_;
}

void Collectives::join(const CollectiveId& id, const Bytes& data, Callback<Rope> done) {
    if (is_of_world(id)) ++(id.kind == Activity::fence ? world_fences_joined_ : world_barriers_joined_);
    const auto joined = with_queue(id, [&](RoundQueue& queue) { queue.join(data, done); });
    if (!joined) context_.loop.defer([done = std::move(done), joined] { done(failure_of(joined)); });
}

std::vector<Collectives::OpenRound> Collectives::open_rounds() const {
    std::vector<OpenRound> rounds;
    for (const auto& [id, queue] : queues_) {
        if (auto round = queue.open_round()) rounds.push_back(std::move(*round));
    }
    return rounds;
}

void Collectives::probe(Duration age) {
    for (auto& [id, queue] : queues_) {
        const auto round = queue.open_round();
        if (round && context_.clock.now() - round->since >= age) queue.probe();
    }
}

void Collectives::warm_up() {
    if (world_trees_ && world_trees_->wide.parent) context_.peers.connect(peer_for_node(*world_trees_->wide.parent));
}

}  // namespace pmix_custom
