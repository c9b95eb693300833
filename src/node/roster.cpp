#include "node/roster.h"

namespace pmix_custom {

Roster::Roster(std::span<const Rank> local_ranks) {
    for (const Rank rank : local_ranks) ranks_[rank].rank = rank;
}

void Roster::started(Rank rank, uint32_t pid) {
    if (const auto found = ranks_.find(rank); found != ranks_.end()) found->second.pid = pid;
}

void Roster::connected(Rank rank) {
    change(rank, [this](RankState& state) {
        state.stage = control::Stage::connected;
        in_use_ = true;
    });
}

void Roster::finalized(Rank rank) {
    change(rank, [](RankState& state) { state.stage = control::Stage::finalized; });
}

void Roster::ended(Rank rank, std::optional<int32_t> wait_status, std::optional<uint32_t> refused_uid) {
    change(rank, [&](RankState& state) {
        state.ended = true;
        state.wait_status = wait_status;
        if (state.stage == control::Stage::launched) state.refused_uid = refused_uid;
    });
}

void Roster::change(Rank rank, const std::function<void(RankState&)>& edit) {
    const auto found = ranks_.find(rank);
    if (found == ranks_.end() || found->second.ended) return;
    edit(found->second);
    for (const Listener& listener : listeners_) listener(found->second);
}

const Roster::RankState* Roster::find(Rank rank) const {
    const auto found = ranks_.find(rank);
    return found == ranks_.end() ? nullptr : &found->second;
}

std::vector<Roster::RankState> Roster::all() const {
    std::vector<RankState> states;
    states.reserve(ranks_.size());
    for (const auto& [rank, state] : ranks_) states.push_back(state);
    return states;
}

RankSet Roster::select(const RankSet& ranks, const std::function<bool(const RankState&)>& test) const {
    std::vector<Rank> chosen;
    for (const auto& [rank, state] : ranks_) {
        if (ranks.contains(rank) && test(state)) chosen.push_back(rank);
    }
    return RankSet::of(std::move(chosen));
}

}  // namespace pmix_custom
