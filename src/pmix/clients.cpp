#include "pmix/clients.h"

#include <algorithm>
#include <utility>

namespace pmix_custom::pmix {

void Clients::task_started(Rank rank, pid_t pid) {
    const std::lock_guard lock(mutex_);
    ranks_[rank].task = pid;
}

Clients::Arrival Clients::connected(Rank rank) {
    const std::lock_guard lock(mutex_);
    Entry& entry = ranks_[rank];
    Arrival arrival{entry.task, entry.connected++ > 0, {}};
    if (std::exchange(entry.lost, false)) {
        arrival.still_lost = std::count_if(ranks_.begin(), ranks_.end(), [](const auto& r) { return r.second.lost; });
    }
    return arrival;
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
