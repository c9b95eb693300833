#include "pmi/gathering.h"

#include <algorithm>
#include <utility>

namespace pmix_custom::pmi {

Gathering::Gathering(Node& node, std::string label, Contribute contribute, Conclude conclude)
    : node_(node),
      id_{CollectiveId::Kind::pmi_barrier, RankSet::all(node.step.layout.size()), std::move(label)},
      contribute_(std::move(contribute)),
      conclude_(std::move(conclude)) {
    node.roster.listen([this](const Roster::RankState& state) {
        if (state.died()) proceed();
    });
}

bool Gathering::admit(Rank rank, const Reply& reply) {
    if (!joined_ && waiting_.try_emplace(rank, reply).second) return true;
    reply.refuse({Errc::exists, "the rank is in that barrier already"});
    return false;
}

// A step that survives a death goes on without the dead.
bool Gathering::complete() const {
    const auto ranks = node_.step.local_ranks();
    if (!node_.step.settings.fault_tolerant) return waiting_.size() == ranks.size();
    return std::all_of(ranks.begin(), ranks.end(),
                       [&](Rank rank) { return waiting_.contains(rank) || node_.roster.find(rank)->died(); });
}

void Gathering::proceed() {
    if (joined_ || waiting_.empty() || !complete()) return;
    joined_ = true;
    node_.collectives.join(id_, contribute_(), [this](const Result<Bytes>& all) { finish(all); });
}

void Gathering::finish(const Result<Bytes>& all) {
    const Waiting waiting = std::exchange(waiting_, {});
    joined_ = false;
    ++round_;
    const Result<> concluded = all.and_then([&](const Bytes& data) { return conclude_(data, waiting); });
    if (concluded || !node_.reporter.release_after(concluded.error())) return;
    for (const auto& [rank, reply] : waiting) reply.refuse(concluded.error());
}

std::optional<LocalWait> Gathering::local_wait() const {
    if (joined_ || waiting_.empty()) return std::nullopt;
    const RankSet arrived = node_.roster.select(id_.ranks, [&](const auto& r) { return waiting_.contains(r.rank); });
    // A barrier and a ring go by one name.
    return LocalWait{id_.kind_name(), id_.ranks, arrived, 2 * round_ + (id_.label.empty() ? 0 : 1)};
}

}  // namespace pmix_custom::pmi
