// The names that the ranks of one step have published.
#pragma once

#include <map>

#include "job/layout.h"
#include "protocol/services.h"

namespace pmix_custom {

class NameStore {
public:
    static constexpr size_t max_bytes = size_t{64} << 20U;

    NameStore(StepId step, const Layout& layout) : step_(step), layout_(layout) {}

    // All of the entries, or none.
    Result<> publish(const service::Publish& request);

    // Those of the keys that the seeker may see. Reading is the end of a `first_read` name.
    std::vector<service::Found> find(const service::Lookup& request);

    Result<> unpublish(const service::Unpublish& request);
    void publisher_ended(Rank rank);

private:
    struct Entry {
        service::Value value;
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

}  // namespace pmix_custom
