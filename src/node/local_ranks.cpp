#include "node/local_ranks.h"

#include <algorithm>

#include "protocol/timing.h"

namespace pmix_custom {

LocalRanks::LocalRanks(Loop& loop, const Step& step, TaskControl& tasks)
    : loop_(loop), step_(step), tasks_(tasks), unfinished_(step.local_ranks().size()) {
    for (const Rank rank : step.local_ranks()) ranks_[rank].state.rank = rank;
}

LocalRanks::Entry* LocalRanks::running(Rank rank) {
    const auto found = ranks_.find(rank);
    return found == ranks_.end() || found->second.state.ended ? nullptr : &found->second;
}

void LocalRanks::started(Rank rank, uint32_t pid) {
    Entry* entry = running(rank);
    if (entry == nullptr) return;
    entry->state.pid = pid;
    entry->state.is_torch = step_.settings.exports_torch && !step_.ending.shell_decides;
    if (entry->state.is_torch) watch_program(*entry, pid);
}

void LocalRanks::watch_program(Entry& entry, uint32_t pid) {
    tasks_.watch_program(entry.state.rank, pid);
    entry.state.may_dump_core = tasks_.may_dump_core(pid);
}

void LocalRanks::connected(Rank rank, uint32_t program) {
    Entry* entry = running(rank);
    if (entry == nullptr) return;
    in_use_ = true;
    entry->loss_timer.reset();
    if (entry->clients++ > 0) return;
    entry->program = program;
    entry->is_wrapped = program != 0 && program != entry->state.pid;
    entry->under_shell = step_.is_under_shell(program, entry->state.pid);
    watch_program(*entry, entry->is_wrapped ? program : entry->state.pid);
    change(*entry, [](RankState& state) {
        state.stage = Stage::connected;
        state.program_status.reset();
    });
}

void LocalRanks::finalized(Rank rank) {
    Entry* entry = running(rank);
    if (entry == nullptr || entry->clients == 0 || --entry->clients > 0) return;
    change(*entry, [](RankState& state) { state.stage = Stage::finalized; });
}

void LocalRanks::client_lost(Rank rank) {
    Entry* entry = running(rank);
    if (entry == nullptr || entry->clients == 0 || --entry->clients > 0) return;
    const auto note_loss = [this, entry] { change(*entry, [&](RankState& state) { mark_lost(*entry, state); }); };
    if (entry->under_shell && entry->is_wrapped) return note_loss();
    entry->loss_timer = loop_.timer([this, note_loss, rank] {
        if (tasks_.is_running(rank)) note_loss();
    });
    entry->loss_timer->start(timing::status_after_loss);
}

void LocalRanks::ended(Rank rank, std::optional<int32_t> wait_status, std::optional<uint32_t> refused_uid) {
    Entry* entry = running(rank);
    if (entry == nullptr) return;
    entry->loss_timer.reset();
    // The kernel does not name a client that is root's or may not be traced. If the task fails with it, no shell has
    // gone on.
    if (entry->program == 0 && entry->state.stage == Stage::connected && wait_status.value_or(0) != 0)
        entry->under_shell = false;
    change(*entry, [&](RankState& state) {
        state.ended = true;
        state.wait_status = wait_status;
        if (state.stage == Stage::launched) state.refused_uid = refused_uid;
        if (state.never_finalized() && (entry->is_wrapped || entry->under_shell)) mark_lost(*entry, state);
    });
}

void LocalRanks::mark_lost(const Entry& entry, RankState& state) const {
    state.stage = entry.under_shell ? Stage::launched : Stage::lost;
    if (state.stage == Stage::lost && entry.is_wrapped && !state.program_status)
        state.program_status = tasks_.status_of_program(state.rank);
}

void LocalRanks::change(Entry& entry, const std::function<void(RankState&)>& edit) {
    unfinished_ -= entry.state.finished() ? 0 : 1;
    edit(entry.state);
    unfinished_ += entry.state.finished() ? 0 : 1;
    for (const Listener& listener : listeners_) listener(entry.state);
}

const RankState* LocalRanks::find(Rank rank) const {
    const auto found = ranks_.find(rank);
    return found == ranks_.end() ? nullptr : &found->second.state;
}

std::vector<RankState> LocalRanks::all() const {
    std::vector<RankState> states;
    states.reserve(ranks_.size());
    for (const auto& [rank, entry] : ranks_) states.push_back(entry.state);
    return states;
}

RankSet LocalRanks::select(const RankSet& ranks, const std::function<bool(const RankState&)>& test) const {
    std::vector<Rank> chosen;
    for (const auto& [rank, entry] : ranks_) {
        if (ranks.contains(rank) && test(entry.state)) chosen.push_back(rank);
    }
    return RankSet::of(std::move(chosen));
}

bool LocalRanks::any_under_shell() const {
    return std::any_of(ranks_.begin(), ranks_.end(), [](const auto& entry) { return entry.second.under_shell; });
}

}  // namespace pmix_custom
