// Publish, lookup and unpublish across the job. A name stays with its publisher's coordinator, and a lookup asks them
// all. One that waits asks again, less and less often, which also finds steps that start later.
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
        Duration pause = 2ms;
        std::unique_ptr<Timer> retry;
    };
    using Place = std::list<Search>::iterator;

    void publish(const service::Publish& request, Callback<Empty> reply);
    void begin(service::Lookup request, Callback<std::vector<service::Found>> reply);
    void look(Place search);
    void conclude_or_wait(Place search);
    static void note(Search& search, std::vector<service::Found> found);

    Loop& loop_;
    Coordinator& coordinator_;
    Siblings& siblings_;
    NameStore store_;
    std::list<Search> searches_;
};

}  // namespace pmix_custom
