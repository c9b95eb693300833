// Publish, lookup and unpublish across the job. A name stays with its publisher's coordinator, and a lookup asks them
// all. Those that wait ask again together, less and less often, which also finds steps that start later.
#pragma once

#include <memory>

#include "coordinator/coordinator.h"
#include "coordinator/steps/name_store.h"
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
    using SharedSearch = std::shared_ptr<Search>;

    void publish(const service::Publish& request, Callback<Empty> reply);
    void begin(service::Lookup request, Callback<std::vector<service::Found>> reply);
    void look(const SharedSearch& search);
    void conclude_or_wait(const SharedSearch& search);
    void look_again();
    static void note(Search& search, std::vector<service::Found> found);

    Loop& loop_;
    Coordinator& coordinator_;
    Siblings& siblings_;
    NameStore store_;
    size_t open_searches_ = 0;
    std::vector<SharedSearch> waiting_;  // for the next poll
    Duration pause_{};
    std::unique_ptr<Timer> poll_timer_;
};

}  // namespace pmix_custom
