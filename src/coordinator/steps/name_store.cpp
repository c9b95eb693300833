#include "coordinator/steps/name_store.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

using service::Persistence;
using service::Scope;

size_t cost_of(const std::string& key, const service::Value& value) {
    constexpr size_t overhead = 128;
    return overhead + key.size() + value.content.size();
}

}  // namespace

bool NameStore::within(Scope scope, Rank publisher, ProcessId other, const std::string& others_node) const {
    switch (scope) {
        case Scope::process:
            return other == ProcessId{step_, publisher};
        case Scope::node:
            return others_node == layout_.name_of(layout_.node_of(publisher));
        case Scope::step:
            return other.step == step_;
        case Scope::job:
            return true;
    }
    return false;
}

Result<> NameStore::publish(const service::Publish& request) {
    if (request.publisher >= layout_.size()) return fail(Errc::malformed, "no such rank");
    const std::string& node = layout_.name_of(layout_.node_of(request.publisher));
    size_t added_bytes = 0;
    for (const auto& [key, value] : request.entries) {
        const auto [first, last] = entries_.equal_range(key);
        const bool taken = std::any_of(first, last, [&](const Entries::value_type& old) {
            return old.second.scope == request.scope &&
                   within(request.scope, old.second.publisher, {step_, request.publisher}, node);
        });
        if (taken) return fail(Errc::exists, "{} is published already", printable(key, 100));
        added_bytes += cost_of(key, value);
    }
    if (bytes_ + added_bytes > max_bytes) return fail(Errc::too_large, "a step may publish {} bytes", max_bytes);

    bytes_ += added_bytes;
    for (const auto& [key, value] : request.entries) {
        // A copy, or a small value would keep its whole message alive.
        const service::Value own{value.is_text, Bytes(std::string(value.content.view()))};
        entries_.emplace(key, Entry{own, request.publisher, request.scope, request.persistence});
        if (request.persistence == Persistence::process) ++dying_with_[request.publisher];
    }
    return {};
}

std::vector<service::Found> NameStore::find(const service::Lookup& request) {
    std::vector<service::Found> found;
    for (const std::string& key : request.keys) {
        // The nearest scope wins.
        auto best = entries_.end();
        for (auto [at, last] = entries_.equal_range(key); at != last; ++at) {
            const Entry& entry = at->second;
            const bool nearer = best == entries_.end() || entry.scope < best->second.scope;
            const bool wanted = request.clashing_in.value_or(entry.scope) == entry.scope;
            if (nearer && wanted && within(entry.scope, entry.publisher, request.seeker, request.node_name)) best = at;
        }
        if (best == entries_.end()) continue;
        found.push_back({key, best->second.value, {step_, best->second.publisher}});
        if (!request.clashing_in && best->second.persistence == Persistence::first_read) remove(best);
    }
    return found;
}

Result<> NameStore::unpublish(const service::Unpublish& request) {
    const size_t before = entries_.size();
    const auto withdraw = [&](Entries::iterator at, Entries::iterator last) {
        while (at != last) at = at->second.publisher == request.publisher ? remove(at) : std::next(at);
    };
    if (request.keys.empty()) withdraw(entries_.begin(), entries_.end());
    for (const std::string& key : request.keys) withdraw(entries_.lower_bound(key), entries_.upper_bound(key));
    if (!request.keys.empty() && entries_.size() == before)
        return fail(Errc::not_found, "it has published no such name");
    return {};
}

void NameStore::publisher_ended(Rank rank) {
    for (auto at = entries_.begin(); at != entries_.end() && dying_with_.contains(rank);) {
        const bool dies = at->second.publisher == rank && at->second.persistence == Persistence::process;
        at = dies ? remove(at) : std::next(at);
    }
}

NameStore::Entries::iterator NameStore::remove(Entries::iterator entry) {
    bytes_ -= cost_of(entry->first, entry->second.value);
    const Rank publisher = entry->second.publisher;
    if (entry->second.persistence == Persistence::process && --dying_with_[publisher] == 0)
        dying_with_.erase(publisher);
    return entries_.erase(entry);
}

}  // namespace pmix_custom
