#include "coordinator/steps/names.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

using service::Persistence;
using service::Scope;

size_t cost_of(const std::string& key, const service::PublishedValue& value) {
    constexpr size_t overhead = 128;
    return overhead + key.size() + value.content.size();
}

using service::Found;
using service::Lookup;
using service::Scope;

constexpr size_t max_searches = size_t{1} << 20U;
constexpr Duration first_search_pause = 4ms;
constexpr Duration longest_search_pause = 200ms;

bool crosses_steps(Scope scope) {
    return scope == Scope::job || scope == Scope::node;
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
        const service::PublishedValue own{value.is_text, Bytes(std::string(value.content.view()))};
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

NameService::NameService(Loop& loop, Coordinator& coordinator, Siblings& siblings)
    : loop_(loop),
      coordinator_(coordinator),
      siblings_(siblings),
      store_(coordinator.plan().step, coordinator.plan().layout),
      poll_timer_(loop.timer([this] { look_again(); })) {
    AgentLinks& agents = coordinator.agents();
    agents.serve<service::Publish>(
        [this](NodeId, const auto& request, auto reply) { publish(request, std::move(reply)); });
    agents.serve<Lookup>([this](NodeId, Lookup request, Callback<std::vector<Found>> reply) {
        begin(std::move(request), std::move(reply));
    });
    agents.serve<service::Unpublish>([this](NodeId, const auto& request, const auto& reply) {
        reply(store_.unpublish(request).map([] { return Empty{}; }));
    });
    siblings.messenger().serve<Lookup>(
        [this](PeerId, const Lookup& request, const auto& reply) { reply(store_.find(request)); });
    coordinator.arbiter().on_rank_gone([this](const RankState& state) { store_.publisher_ended(state.rank); });
}

void NameService::publish(const service::Publish& request, Callback<Empty> reply) {
    const auto clash = std::make_shared<std::optional<std::string>>();
    const auto store = [this, request, clash, reply = std::move(reply)] {
        if (*clash) return reply(fail(Errc::exists, "{} is published already", printable(**clash, 100)));
        reply(store_.publish(request).map([] { return Empty{}; }));
        if (!waiting_.empty()) poll_timer_->start({});
    };
    const Coordinator::Plan& plan = coordinator_.plan();
    if (!crosses_steps(request.scope) || request.publisher >= plan.layout.size()) return store();

    Lookup clashes;
    clashes.seeker = {plan.step, request.publisher};
    clashes.node_name = plan.layout.name_of(plan.layout.node_of(request.publisher));
    clashes.clashing_in = request.scope;
    for (const auto& [key, value] : request.entries) clashes.keys.push_back(key);
    const auto note_clash = [clash](const std::vector<Found>& found) {
        if (!found.empty()) *clash = found.front().key;
    };
    siblings_.ask_all(clashes, note_clash, store);
}

void NameService::begin(Lookup request, Callback<std::vector<Found>> reply) {
    if (open_searches_ >= max_searches) return reply(fail(Errc::too_large, "too many lookups are waiting"));
    ++open_searches_;
    const auto search = std::make_shared<Search>();
    search->due = loop_.now() + std::chrono::seconds(request.wait_seconds);
    search->request = std::move(request);
    search->reply = std::move(reply);
    pause_ = first_search_pause;
    look(search);
}

void NameService::look(const SharedSearch& search) {
    note(*search, store_.find(search->request));
    if (search->request.keys.empty()) return conclude_or_wait(search);
    siblings_.ask_all(
        search->request, [search](std::vector<Found> found) { note(*search, std::move(found)); },
        [this, search] { conclude_or_wait(search); });
}

void NameService::look_again() {
    pause_ = std::min(2 * pause_, longest_search_pause);
    for (const SharedSearch& search : std::exchange(waiting_, {})) look(search);
}

void NameService::note(Search& search, std::vector<Found> found) {
    for (Found& name : found) {
        if (std::erase(search.request.keys, name.key) > 0) search.found.push_back(std::move(name));
    }
}

void NameService::conclude_or_wait(const SharedSearch& search) {
    const bool enough = search->request.keys.empty() || search->found.size() >= search->request.wait_for;
    if (!enough && loop_.now() < search->due) {
        waiting_.push_back(search);
        if (!poll_timer_->running()) poll_timer_->start(pause_);
        return;
    }
    // What has been read may be gone from its store, so even a search that ran out of time returns it.
    if (!search->found.empty()) {
        search->reply(std::move(search->found));
    } else {
        search->reply(fail(enough ? Errc::not_found : Errc::timed_out, "no such name has been published"));
    }
    --open_searches_;
}

}  // namespace pmix_custom
