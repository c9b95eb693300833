#include "coordinator/steps/name_service.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

using service::Found;
using service::Lookup;
using service::Scope;

constexpr size_t max_searches = size_t{1} << 20U;
constexpr Duration first_pause = 4ms;
constexpr Duration longest_pause = 200ms;

bool crosses_steps(Scope scope) {
    return scope == Scope::job || scope == Scope::node;
}

}  // namespace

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
    pause_ = first_pause;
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
    pause_ = std::min(2 * pause_, longest_pause);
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
