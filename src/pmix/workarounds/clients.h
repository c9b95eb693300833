// What has to be known of libpmix's clients while an upcall lasts, and so can't wait for the loop. Any thread.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>
#include <optional>

#include "job/ids.h"
#include "pmix/workarounds/gate.h"

namespace pmix_custom::pmix {

class Clients {
public:
    struct Arrival {
        pid_t task = 0;
        bool is_second = false;      // the rank has another that is still connected
        bool replaces_lost = false;  // libpmix has taken the rank's last client off its count of local ranks
        bool is_later = false;       // the rank has had a client before
        bool begins_round = false;   // it is a later one, and no neighbour is still in an earlier program
        bool is_last = false;        // every local rank has a client now
        // A connected neighbour reads the shared store and this client does not, or the reverse.
        std::optional<Rank> unlike = {};
    };

    void task_started(Rank rank, pid_t pid);
    void task_ended(Rank rank);
    Arrival connected(Rank rank, const Greeting& greeting);
    void finalized(Rank rank);
    void lost(Rank rank);
    // libpmix speaks to all of a step's clients as it does to the last that has connected.
    Greeting latest();
    // How many ranks have lost their clients, or with `or_ended` their tasks too.
    size_t absent(bool or_ended);

private:
    struct Entry {
        pid_t task = 0;
        uint32_t connected = 0;
        uint32_t programs = 0;
        bool reads_shared_store = false;
        bool lost = false;
        bool ended = false;
    };

    std::mutex mutex_;
    std::map<Rank, Entry> ranks_;
    uint32_t round_ = 1;  // which of each task's programs the node has come to
    Greeting latest_;
};

}  // namespace pmix_custom::pmix
