// Publish, lookup and unpublish across the job.
#pragma once

#include <map>
#include <memory>

#include "coordinator/coordinator.h"
#include "job/layout.h"
#include "peer/siblings.h"
#include "protocol/services.h"

namespace pmix_custom {

// The names that the ranks of one step have published.
class NameStore {
public:
    static constexpr size_t max_bytes = size_t{64} << 20U;

    NameStore(StepId step, const Layout& layout) : step_(step), layout_(layout) {}

    // All of the entries, or none.
    Result<> publish(const service::Publish& request);

    // The wanted names that the seeker may see. A `first_read` name is removed as it is read.
    std::vector<service::Found> find(const service::Lookup& request);

    Result<> unpublish(const service::Unpublish& request);
    void publisher_ended(Rank rank);

private:
    struct Entry {
        service::PublishedValue value;
        Rank publisher = 0;
        service::Scope scope{};
        service::Persistence persistence{};
    };
    using Entries = std::multimap<std::string, Entry>;

    bool within(service::Scope scope, Rank publisher, ProcessId other, const std::string& others_node) const;
    Entries::iterator remove(Entries::iterator entry);

    StepId step_;
    const Layout& layout_;
    Entries entries_;
    std::map<Rank, size_t> dying_with_;  // how many names end with each publisher
    size_t bytes_ = 0;
};

// Publish, lookup and unpublish across the job. A name stays with its publisher's coordinator, and a lookup asks them
// all. Waiting lookups ask again together, less and less often, which also finds steps that start later.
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
