#include "pmi/ring.h"

#include <utility>

#include "base/wire.h"

namespace pmix_custom::pmi {
namespace {

// One node's stretch of the ring, and what it shows at either end.
struct Arc {
    NodeId node = 0;
    uint32_t ranks = 0;
    std::string left;
    std::string right;

    static auto fields(auto& m) { return std::tie(m.node, m.ranks, m.left, m.right); }
};

}  // namespace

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
