#include "pmi/collectives.h"

#include <algorithm>
#include <utility>

#include "base/wire.h"
#include "protocol/collective.h"

namespace pmix_custom::pmi {
namespace {

using Arc = collective::RingArc;

}  // namespace

LocalBarrier::LocalBarrier(Node& node, Members members, std::string label, Contribute contribute, Conclude conclude)
    : node_(node),
      members_(members),
      id_{Activity::pmi_barrier, RankSet::all(node.step.layout.size()), std::move(label)},
      contribute_(std::move(contribute)),
      conclude_(std::move(conclude)) {
    if (members == Members::one_program) return;
    node.local_ranks.listen([this](const RankState& state) {
        if (state.died()) proceed();
    });
}

bool LocalBarrier::admit(Rank rank, const Reply& reply) {
    if (!joined_ && waiting_.try_emplace(rank, reply).second) return true;
    reply.refuse({Errc::exists, "the rank is in that barrier already"});
    return false;
}

// A step that survives a death goes on without the dead.
bool LocalBarrier::complete() const {
    const auto ranks = node_.step.local_ranks();
    if (!node_.step.survives_deaths()) return waiting_.size() == ranks.size();
    return std::all_of(ranks.begin(), ranks.end(),
                       [&](Rank rank) { return waiting_.contains(rank) || node_.local_ranks.find(rank)->died(); });
}

void LocalBarrier::proceed() {
    if (members_ == Members::one_program) return finish(contribute_());
    if (joined_ || waiting_.empty() || !complete()) return;
    joined_ = true;
    node_.join_collective(id_, contribute_(), [this](const Result<Bytes>& all) { finish(all); });
}

void LocalBarrier::finish(const Result<Bytes>& all) {
    const Waiting waiting = std::exchange(waiting_, {});
    joined_ = false;
    ++round_;
    const Result<> concluded = all.and_then([&](const Bytes& data) { return conclude_(data, waiting); });
    if (concluded) return;
    if (all) node_.reporter.call_failed(concluded.error());
    for (const auto& [rank, reply] : waiting) reply.refuse(concluded.error());
}

std::optional<LocalWait> LocalBarrier::local_wait() const {
    if (joined_ || waiting_.empty()) return std::nullopt;
    const RankSet arrived =
        node_.local_ranks.select(id_.ranks, [&](const auto& r) { return waiting_.contains(r.rank); });
    // A ring is a PMI barrier too, so the instance has to tell the two apart.
    return LocalWait{id_.kind, id_.ranks, arrived, 2 * round_ + (id_.label.empty() ? 0 : 1)};
}

Ring::Ring(Node& node, Members members)
    : self_(node.step.self),
      barrier_(
          node, members, "ring", [this] { return contribute(); },
          [this](const Bytes& all, const LocalBarrier::Waiting& waiting) { return conclude(all, waiting); }) {}

void Ring::enter(Rank rank, const request::Ring& values, const Reply& reply) {
    if (!barrier_.admit(rank, reply)) return;
    values_[rank] = values;
    barrier_.proceed();
}

Bytes Ring::contribute() const {
    const auto ranks = static_cast<uint32_t>(values_.size());
    return wire::encode(Arc{self_, ranks, values_.begin()->second.left, values_.rbegin()->second.right}).flatten();
}

Result<> Ring::conclude(const Bytes& all, const LocalBarrier::Waiting& waiting) {
    const auto values = std::exchange(values_, {});
    std::map<NodeId, Arc> arcs;
    wire::Reader reader(all);
    while (reader.good() && !reader.finished()) {
        const auto arc = reader.read<Arc>();
        arcs[arc.node] = arc;
    }
    const auto ours = arcs.find(self_);
    if (!reader.good() || ours == arcs.end()) return fail(Errc::malformed, "a node sent malformed PMI data");
    const Arc& before = std::prev(ours == arcs.begin() ? arcs.end() : ours)->second;
    const Arc& after = (std::next(ours) == arcs.end() ? arcs.begin() : std::next(ours))->second;

    uint32_t place = 0;
    for (auto arc = arcs.begin(); arc != ours; ++arc) place += arc->second.ranks;
    for (const auto& [rank, reply] : waiting) {
        const auto own = values.find(rank);
        const auto next = std::next(own);
        reply.succeed({{"ring-count", std::to_string(place++)},
                       {"ring-left", own == values.begin() ? before.right : std::prev(own)->second.right},
                       {"ring-right", next == values.end() ? after.left : next->second.left}});
    }
    return {};
}

}  // namespace pmix_custom::pmi
