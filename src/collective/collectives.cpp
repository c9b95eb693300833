#include "collective/collectives.h"

#include <numeric>

namespace pmix_custom {
namespace {

using collective::Series;

constexpr size_t max_series = size_t{1} << 16U;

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
    peers.on_gone([this](NodeId, const Error&) {
        for (auto& [id, series] : series_) series.check_neighbours();
    });
}

template <class Message>
void Collectives::route() {
    context_.peers.on<Message>([this](NodeId from, const Message& message) {
        bool in_order = true;
        auto taken = with_series(message.id, [&](Series& series) {
            // What was on its way when the series broke is of no more use.
            in_order = series.broken() || series.receive(from, message);
        });
        if (!in_order) taken = fail(Errc::malformed, "it sent a collective's message out of turn");
        if (!taken) context_.peers.drop(from, taken.error());
    });
}

// A series exists only while it has an open round, so memory does not grow with the number of sets ever used.
template <class Step>
Result<> Collectives::with_series(const CollectiveId& id, Step step) {
    auto found = series_.find(id);
    if (found == series_.end()) {
        if (series_.size() >= max_series) return fail(Errc::too_large, "over {} collectives are open", max_series);
        auto trees = trees_for(id.ranks);
        if (!trees) return fail(Errc::malformed, "this node has no part in a collective of {}", id.ranks.describe());
        found = series_.try_emplace(id, context_, id, std::move(*trees)).first;
    }
    step(found->second);
    found->second.check_neighbours();
    if (found->second.idle()) series_.erase(found);
    return {};
}

std::optional<Trees> Collectives::trees_for(const RankSet& ranks) const {
    if (ranks == world_) return world_trees_;
    if (!ranks.valid_for(layout_.size())) return std::nullopt;
    return Trees::around(self_, layout_.nodes_of(ranks), context_.tuning.width);
}

void Collectives::join(const CollectiveId& id, const Bytes& data, Callback<Bytes> done) {
    const auto joined = with_series(id, [&](Series& series) { series.join(data, done); });
    if (!joined) context_.loop.defer([done = std::move(done), joined] { done(failure_of(joined)); });
}

std::vector<Collectives::OpenRound> Collectives::open_rounds() const {
    std::vector<OpenRound> rounds;
    for (const auto& [id, series] : series_) {
        if (auto round = series.open_round()) rounds.push_back(std::move(*round));
    }
    return rounds;
}

void Collectives::probe(Duration age) {
    for (auto& [id, series] : series_) {
        const auto round = series.open_round();
        if (round && context_.clock.now() - round->since >= age) series.probe();
    }
}

void Collectives::warm_up() {
    if (world_trees_ && world_trees_->wide.parent) context_.peers.connect(*world_trees_->wide.parent);
}

}  // namespace pmix_custom
