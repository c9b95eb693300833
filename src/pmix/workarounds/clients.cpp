#include "pmix/workarounds/clients.h"

#include <algorithm>
#include <utility>

namespace pmix_custom::pmix {

void Clients::task_started(Rank rank, pid_t pid) {
    const std::lock_guard lock(mutex_);
    ranks_[rank].task = pid;
}

Clients::Arrival Clients::connected(Rank rank, const Greeting& greeting) {
    const std::lock_guard lock(mutex_);
    latest_ = greeting;
    Entry& entry = ranks_[rank];
    entry.reads_shared_store = greeting.names_shared_store;
    Arrival arrival{entry.task,           entry.connected++ > 0,   std::exchange(entry.lost, false),
                    entry.programs++ > 0, entry.programs > round_, true};
    for (const auto& [neighbour, other] : ranks_) {
        arrival.begins_round &= other.connected == 0 || other.programs >= entry.programs;
        arrival.is_last &= other.connected > 0;
        if (other.connected > 0 && other.reads_shared_store != entry.reads_shared_store) arrival.unlike = neighbour;
    }
    arrival.begins_round &= !arrival.is_second;
    if (arrival.begins_round) round_ = entry.programs;
    return arrival;
}

Greeting Clients::latest() {
    const std::lock_guard lock(mutex_);
    return latest_;
}

void Clients::task_ended(Rank rank) {
    const std::lock_guard lock(mutex_);
    ranks_[rank].ended = true;
}

size_t Clients::absent(bool or_ended) {
    const std::lock_guard lock(mutex_);
    return std::count_if(ranks_.begin(), ranks_.end(),
                         [&](const auto& rank) { return rank.second.lost || (or_ended && rank.second.ended); });
}

void Clients::finalized(Rank rank) {
    const std::lock_guard lock(mutex_);
    if (Entry& entry = ranks_[rank]; entry.connected > 0) --entry.connected;
}

void Clients::lost(Rank rank) {
    const std::lock_guard lock(mutex_);
    Entry& entry = ranks_[rank];
    if (entry.connected > 0) --entry.connected;
    entry.lost = true;
}

}  // namespace pmix_custom::pmix
