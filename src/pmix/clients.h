// What has to be known of libpmix's clients while an upcall lasts, and so can't wait for the loop. Any thread.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>

#include "job/ids.h"

namespace pmix_custom::pmix {

class Clients {
public:
    struct Arrival {
        pid_t task = 0;
        bool is_second = false;  // the rank has another that is still connected
        // libpmix takes each client that it loses off its count of local ranks. If this one replaces such a client,
        // how many ranks are still to be left out of that count.
        std::optional<size_t> still_lost;
    };

    void task_started(Rank rank, pid_t pid);
    Arrival connected(Rank rank);
    void finalized(Rank rank);
    void lost(Rank rank);

private:
    struct Entry {
        pid_t task = 0;
        uint32_t connected = 0;
        bool lost = false;
    };

    std::mutex mutex_;
    std::map<Rank, Entry> ranks_;
};

}  // namespace pmix_custom::pmix
