// Publish, lookup and unpublish across the job. A name stays with its publisher's coordinator, and a lookup asks them
// all. Those that wait ask again together, less and less often, which also finds steps that start later.
#pragma once

#include <list>

#include "coordinator/coordinator.h"
#include "coordinator/job/name_store.h"
#include "peer/siblings.h"

namespace pmix_custom {

class NameService {
public:
    NameService(Loop& loop, Coordinator& coordinator, Siblings& siblings);

private:
    struct Search {
        service::Lookup request;  // with the keys not found yet
        Callback<std::vector<service::Found>> reply;
        std::vector<service::Found> found;
        TimePoint due;
    };
    using Place = std::list<Search>::iterator;

    void publish(const service::Publish& request, Callback<Empty> reply);
    void begin(service::Lookup request, Callback<std::vector<service::Found>> reply);
    void look(Place search);
    void conclude_or_wait(Place search);
    void look_again();
    static void note(Search& search, std::vector<service::Found> found);

    Loop& loop_;
    Coordinator& coordinator_;
    Siblings& siblings_;
    NameStore store_;
    std::list<Search> searches_;
    std::vector<Place> waiting_;  // for the next poll
    Duration pause_{};
    std::unique_ptr<Timer> poll_timer_;
};

}  // namespace pmix_custom
