#include "node/local_ranks.h"

#include "protocol/timing.h"

namespace pmix_custom {

LocalRanks::LocalRanks(Loop& loop, std::span<const Rank> ranks) : loop_(loop) {
    for (const Rank rank : ranks) ranks_[rank].rank = rank;
}

void LocalRanks::started(Rank rank, uint32_t pid) {
    if (const auto found = ranks_.find(rank); found != ranks_.end()) found->second.pid = pid;
}

void LocalRanks::connected(Rank rank) {
    change(rank, [this](RankState& state) {
        state.stage = Stage::connected;
        in_use_ = true;
    });
}

void LocalRanks::finalized(Rank rank) {
    change(rank, [](RankState& state) { state.stage = Stage::finalized; });
}

void LocalRanks::client_lost(Rank rank) {
    if (find(rank) == nullptr) return;
    auto& timer = loss_timers_[rank] = loop_.timer([this, rank] {
        if (find(rank)->stage == Stage::connected) ended(rank, std::nullopt);
    });
    timer->start(timing::status_after_loss);
}

void LocalRanks::ended(Rank rank, std::optional<int32_t> wait_status, std::optional<uint32_t> refused_uid) {
    change(rank, [&](RankState& state) {
        state.ended = true;
        state.wait_status = wait_status;
        if (state.stage == Stage::launched) state.refused_uid = refused_uid;
    });
}

void LocalRanks::change(Rank rank, const std::function<void(RankState&)>& edit) {
    const auto found = ranks_.find(rank);
    if (found == ranks_.end() || found->second.ended) return;
    edit(found->second);
    for (const Listener& listener : listeners_) listener(found->second);
}

const RankState* LocalRanks::find(Rank rank) const {
    const auto found = ranks_.find(rank);
    return found == ranks_.end() ? nullptr : &found->second;
}

std::vector<RankState> LocalRanks::all() const {
    std::vector<RankState> states;
    states.reserve(ranks_.size());
    for (const auto& [rank, state] : ranks_) states.push_back(state);
    return states;
}

RankSet LocalRanks::select(const RankSet& ranks, const std::function<bool(const RankState&)>& test) const {
    std::vector<Rank> chosen;
    for (const auto& [rank, state] : ranks_) {
        if (ranks.contains(rank) && test(state)) chosen.push_back(rank);
    }
    return RankSet::of(std::move(chosen));
}

}  // namespace pmix_custom
