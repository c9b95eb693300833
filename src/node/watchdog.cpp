#include "node/watchdog.h"

#include <algorithm>

#include "base/log.h"

namespace pmix_custom {

Watchdog::Watchdog(Loop& loop, JobClock& clock, const Step& step, LocalRanks& local_ranks, Collectives& collectives,
                   Reporter& reporter, Uplink& uplink, std::function<bool()> tasks_suspended)
    : loop_(loop),
      clock_(clock),
      step_(step),
      local_ranks_(local_ranks),
      collectives_(collectives),
      reporter_(reporter),
      uplink_(uplink),
      tasks_suspended_(std::move(tasks_suspended)),
      timer_(loop.timer([this] { tick(); })) {
    local_ranks.listen([this](const RankState&) {
        if (last_tick_) return;
        last_tick_ = loop_.now();
        timer_->start(timing::probe_after);
    });
}

Watchdog::Token Watchdog::watch(Activity activity, RankSet ranks, std::optional<Limit> limit) {
    const auto place = watched_->insert(watched_->end(), {activity, std::move(ranks), clock_.now(), std::move(limit)});
    return {nullptr, [list = watched_, place](void*) { list->erase(place); }};
}

void Watchdog::list(std::function<void(std::vector<control::Wait>)> done) {
    collect(0, {}, [this, done = std::move(done)](const std::vector<LocalWait>& local) { done(merge(local)); });
}

void Watchdog::collect(size_t source, std::vector<LocalWait> found, std::function<void(std::vector<LocalWait>)> done) {
    if (source == sources_.size()) return done(std::move(found));
    sources_[source]([this, source, found = std::move(found), done = std::move(done)](std::vector<LocalWait> more) {
        more.insert(more.end(), found.begin(), found.end());
        collect(source + 1, std::move(more), done);
    });
}

void Watchdog::tick() {
    // Whatever these ranks asked for before they ended, the sources will have seen by the time they answer.
    const RankSet ended = local_ranks_.select(RankSet::all(step_.layout.size()), [](const auto& r) { return r.ended; });
    collect(0, {}, [this, ended](const std::vector<LocalWait>& local) {
        const bool busy = !local.empty() || !watched_->empty() || !collectives_.open_rounds().empty();
        const Duration elapsed = loop_.now() - std::exchange(*last_tick_, loop_.now());
        if (busy && tasks_suspended_()) clock_.discount(elapsed);
        timer_->start(busy ? timing::look_when_busy : timing::look_when_idle);

        collectives_.probe(timing::probe_after);
        check_stranded(local, ended);
        check_limits(merge(local));
    });
}

uint32_t Watchdog::waited_ms(TimePoint since) const {
    return static_cast<uint32_t>(std::clamp(milliseconds(clock_.now() - since), 0.0, double{UINT32_MAX}));
}

// One entry for each thing waited for, with what the node as a whole knows of it.
std::vector<control::Wait> Watchdog::merge(const std::vector<LocalWait>& local) {
    std::map<std::pair<Activity, RankSet>, control::Wait> waits;
    const auto note = [&](Activity activity, const RankSet& ranks, TimePoint since) -> control::Wait& {
        control::Wait& wait = waits.try_emplace({activity, ranks}, control::Wait{activity, ranks, {}, 0}).first->second;
        wait.waited_ms = std::max(wait.waited_ms, waited_ms(since));
        return wait;
    };
    for (const Watched& wait : *watched_) note(wait.activity, wait.ranks, wait.since);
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

void Watchdog::check_stranded(const std::vector<LocalWait>& local, const RankSet& ended) {
    if (ended.empty() || gave_up_) return;
    // A death has been reported already. If the step survives it, libpmix stops counting that rank.
    const auto report = [&](Activity activity, const RankSet& ranks, const RankSet& arrived) {
        const RankSet never = local_ranks_.select(ranks, [&](const auto& state) {
            return ended.contains(state.rank) && !state.died() && !arrived.contains(state.rank);
        });
        if (!never.empty() && !std::exchange(gave_up_, true)) reporter_.stranded({never.ranges()[0].first, activity});
    };
    for (const LocalWait& wait : local) report(wait.activity, wait.ranks, wait.arrived);

    for (const auto& round : collectives_.open_rounds()) {
        const auto same = [&](const LocalWait& wait) { return wait.ranks == round.id.ranks; };
        if (round.joined || std::any_of(local.begin(), local.end(), same)) continue;
        report(round.id.kind, round.id.ranks, {});
        const bool all_died =
            local_ranks_.select(round.id.ranks, [](const auto& state) { return !state.died(); }).empty();
        if (all_died && step_.settings.fault_tolerant) collectives_.join(round.id, {}, [](const Result<Bytes>&) {});
    }
}

void Watchdog::check_limits(const std::vector<control::Wait>& waits) {
    const auto report = [&](const control::Wait& wait, std::optional<control::Limit> expired, const Action& then) {
        log::info("a {} of {} has been open for {} s; missing here: {}", name_of(wait.activity), wait.ranks.describe(),
                  wait.waited_ms / 1000, wait.missing_here.describe());
        uplink_.ask(control::Overdue{wait, expired}, step_.settings.timeout, [then](const Result<Empty>&) {
            if (then) then();
        });
    };

    // Reporting may complete at once, and so end other waits.
    std::vector<Watched> expired;
    for (Watched& wait : *watched_) {
        if (!wait.limit || clock_.now() - wait.since < wait.limit->duration) continue;
        expired.push_back(wait);
        wait.limit.reset();
    }
    for (const Watched& wait : expired) {
        report(
            {wait.activity, wait.ranks, {}, waited_ms(wait.since)},
            control::Limit{control::Limit::Kind::program, static_cast<uint32_t>(whole_seconds(wait.limit->duration))},
            wait.limit->expired);
    }

    for (const control::Wait& wait : waits) {
        const std::chrono::milliseconds waited(wait.waited_ms);
        if (waited >= step_.settings.timeout && !std::exchange(gave_up_, true)) {
            report(wait,
                   control::Limit{control::Limit::Kind::setting, static_cast<uint32_t>(step_.settings.timeout.count())},
                   {});
        } else if (waited >= timing::first_notice && !gave_up_ && !std::exchange(noticed_, true)) {
            report(wait, {}, {});
        }
    }
}

}  // namespace pmix_custom
