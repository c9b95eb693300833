#include "node/watchdog.h"

#include <algorithm>

#include "base/callbacks.h"
#include "base/log.h"

namespace pmix_custom {

Watchdog::Watchdog(Loop& loop, JobClock& clock, const Step& step, LocalRanks& local_ranks, Collectives& collectives,
                   Reporter& reporter, Hooks hooks)
    : loop_(loop),
      clock_(clock),
      step_(step),
      local_ranks_(local_ranks),
      collectives_(collectives),
      reporter_(reporter),
      hooks_(std::move(hooks)),
      timer_(loop.timer([this] { look(); })),
      listing_timer_(loop.timer([this] { answer_listers(false); })) {
    local_ranks.listen([this](const RankState&) {
        if (last_look_) return;
        last_look_ = loop_.now();
        timer_->start(timing::probe_after);
    });
}

Watchdog::Token Watchdog::watch(Watched wait) {
    const auto place = watched_->emplace(watched_->end(), std::move(wait), clock_.now());
    return {nullptr, [list = watched_, place](void*) { list->erase(place); }};
}

void Watchdog::list(Lister done) {
    listers_.push_back(std::move(done));
    if (!listing_timer_->running()) listing_timer_->start(timing::libpmix_answer);
    ask_sources();
}

void Watchdog::answer_listers(bool is_current) {
    listing_timer_->cancel();
    for (const Lister& done : std::exchange(listers_, {})) done(merge(local_waits_), is_current);
}

// A source that is stuck is not asked again until it has answered.
void Watchdog::ask_sources() {
    if (asked_sources_at_) return;
    asked_sources_at_ = loop_.now();
    // The set is taken first, so the sources' answers include every call that these ranks made before they went.
    const RankSet gone = local_ranks_.select(RankSet::all(step_.layout.size()), &RankState::gone);
    const auto found = std::make_shared<std::vector<LocalWait>>();
    const auto answered = countdown(sources_.size(), [this, gone, found] {
        asked_sources_at_.reset();
        told_stuck_ = false;
        if (local_waits_.empty() && !found->empty() && last_look_) timer_->start(timing::look_when_busy);
        local_waits_ = std::move(*found);
        check_stranded(local_waits_, gone);
        check_ages(merge(local_waits_));
        answer_listers(true);
    });
    for (const Source& source : sources_) {
        source([found, answered](const std::vector<LocalWait>& waits) {
            found->insert(found->end(), waits.begin(), waits.end());
            answered();
        });
    }
}

void Watchdog::look() {
    const bool busy = !first_seen_.empty() || !watched_->empty() || !collectives_.open_rounds().empty();
    const Duration elapsed = loop_.now() - std::exchange(*last_look_, loop_.now());
    if (busy && hooks_.tasks_suspended()) clock_.discount(elapsed);
    timer_->start(busy ? timing::look_when_busy : timing::look_when_idle);

    collectives_.probe(timing::probe_after);
    check_links();
    check_own_limits();

    // A source that is stuck hides its own waits, but must not hide the others.
    if (asked_sources_at_ && loop_.now() - *asked_sources_at_ > timing::first_notice) {
        if (!std::exchange(told_stuck_, true)) hooks_.source_is_stuck();
        check_ages(merge({}));
    }
    ask_sources();
}

uint32_t Watchdog::waited_ms(TimePoint since) const {
    return static_cast<uint32_t>(std::clamp(milliseconds(clock_.now() - since), 0.0, double{UINT32_MAX}));
}

// One entry for each thing waited for, with what the node as a whole knows of it.
std::vector<control::Wait> Watchdog::merge(const std::vector<LocalWait>& local) {
    std::map<std::pair<Activity, RankSet>, control::Wait> waits;
    const auto note = [&](Activity activity, const RankSet& ranks, TimePoint since) -> control::Wait& {
        control::Wait& wait =
            waits
                .try_emplace({activity, ranks}, control::Wait{activity, ranks, {}, 0, hooks_.mpi_call(activity, ranks)})
                .first->second;
        wait.waited_ms = std::max(wait.waited_ms, waited_ms(since));
        return wait;
    };
    for (const auto& [wait, since] : *watched_) note(wait.activity, wait.ranks, since);
    for (const auto& round : collectives_.open_rounds()) {
        const bool ranks_are_here = round.joined || waits.contains({round.id.kind, round.id.ranks});
        control::Wait& wait = note(round.id.kind, round.id.ranks, round.since);
        if (!ranks_are_here) wait.missing_here = local_ranks_.select(wait.ranks, [](const auto&) { return true; });
    }
    const auto seen_before = std::exchange(first_seen_, {});
    for (const LocalWait& wait : local) {
        const auto before = seen_before.find({wait.activity, wait.instance});
        const TimePoint since = before == seen_before.end() ? clock_.now() : before->second;
        first_seen_[{wait.activity, wait.instance}] = since;
        note(wait.activity, wait.ranks, since).missing_here =
            local_ranks_.select(wait.ranks, [&](const auto& state) { return !wait.arrived.contains(state.rank); });
    }

    std::vector<control::Wait> merged;
    merged.reserve(waits.size());
    for (auto& [key, wait] : waits) merged.push_back(std::move(wait));
    return merged;
}

void Watchdog::check_stranded(const std::vector<LocalWait>& local, const RankSet& gone) {
    const auto told = std::exchange(stranded_, {});
    const bool goes_on = step_.survives_deaths();
    const auto report = [&](Activity activity, const RankSet& ranks,
                            const std::function<bool(const RankState&)>& test) {
        const RankSet never = local_ranks_.select(
            ranks, [&](const RankState& state) { return test(state) && !(goes_on && state.died()); });
        if (never.empty()) return;
        const Rank rank = never.ranges()[0].first;
        if (stranded_.emplace(rank, activity).second && !told.contains({rank, activity}))
            reporter_.stranded({rank, activity, hooks_.mpi_call(activity, ranks)});
    };
    for (const auto& [wait, since] : *watched_) {
        if (wait.never_comes != nullptr) report(wait.activity, wait.ranks, wait.never_comes);
    }
    if (gone.empty()) return;

    const auto report_gone = [&](Activity activity, const RankSet& ranks, const RankSet& arrived) {
        report(activity, ranks, [&](const RankState& state) {
            return gone.contains(state.rank) && state.gone() && !arrived.contains(state.rank);
        });
    };
    for (const LocalWait& wait : local) report_gone(wait.activity, wait.ranks, wait.arrived);
    for (const auto& round : collectives_.open_rounds()) {
        const auto same = [&](const LocalWait& wait) { return wait.ranks == round.id.ranks; };
        if (round.joined || std::any_of(local.begin(), local.end(), same)) continue;
        report_gone(round.id.kind, round.id.ranks, {});
        const bool all_died = local_ranks_.select(round.id.ranks, std::not_fn(&RankState::died)).empty();
        if (all_died && goes_on) collectives_.join(round.id, {}, [](const Result<Rope>&) {});
    }
}

void Watchdog::check_links() {
    std::map<PeerId, Duration> longest;
    const auto note = [&](PeerId peer, Duration age) { longest[peer] = std::max(longest[peer], age); };
    for (const auto& [wait, since] : *watched_) {
        if (wait.via) note(*wait.via, clock_.now() - since);
    }
    for (const auto& round : collectives_.open_rounds()) {
        for (const NodeId node : round.awaited) note(peer_for_node(node), clock_.now() - round.since);
    }
    if (const auto since = reporter_.awaits_verdict_since()) note(coordinator_peer, loop_.now() - *since);
    for (const auto& [peer, age] : longest) {
        if (age >= timing::probe_after) hooks_.waiting_on(peer, age);
    }
}

void Watchdog::check_own_limits() {
    // Reporting may complete at once, and so end other waits.
    std::vector<std::pair<control::Wait, OwnLimit>> expired;
    for (auto& [wait, since] : *watched_) {
        if (!wait.limit || clock_.now() - since < wait.limit->duration) continue;
        expired.emplace_back(
            control::Wait{wait.activity, wait.ranks, {}, waited_ms(since), hooks_.mpi_call(wait.activity, wait.ranks)},
            *std::exchange(wait.limit, {}));
    }
    for (const auto& [wait, limit] : expired) {
        const auto seconds = static_cast<uint32_t>(whole_seconds(limit.duration));
        reporter_.overdue({wait, control::TimeLimit{control::TimeLimit::Kind::program, seconds}}, limit.expired);
    }
}

void Watchdog::check_ages(const std::vector<control::Wait>& waits) {
    const control::Wait* oldest = nullptr;
    for (const control::Wait& wait : waits) {
        if (oldest == nullptr || wait.waited_ms > oldest->waited_ms) oldest = &wait;
        if (wait.ranks.empty() || std::chrono::milliseconds(wait.waited_ms) < step_.settings.timeout) continue;
        if (std::exchange(told_timeout_, true)) continue;
        const auto seconds = static_cast<uint32_t>(step_.settings.timeout.count());
        reporter_.overdue({wait, control::TimeLimit{control::TimeLimit::Kind::setting, seconds}}, {});
    }

    const Duration age = std::chrono::milliseconds(oldest == nullptr ? 0 : oldest->waited_ms);
    if (age < next_notice_ / 2) next_notice_ = timing::first_notice;
    if (oldest == nullptr || age < next_notice_ || told_timeout_ || reporter_.awaits_verdict_since()) return;
    while (next_notice_ <= age) next_notice_ *= 2;
    reporter_.overdue({*oldest, {}}, {});
}

}  // namespace pmix_custom
