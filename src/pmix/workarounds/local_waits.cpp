// Waits that have not left libpmix yet, because a rank of this node has still to arrive.
#include "base/log.h"
#include "pmix/upcalls/collectives.h"
#include "pmix/workarounds/internals.h"
#include "pmix/workarounds/release.h"

namespace pmix_custom::pmix {
namespace {

using Report = std::function<void(std::vector<LocalWait>)>;

Activity activity_of(const pmix_custom_arrival& arrival) {
    switch (arrival.activity) {
        case pmix_custom_fence:
            return Activity::fence;
        case pmix_custom_connect:
            return Activity::connect;
        case pmix_custom_disconnect:
            return Activity::disconnect;
        case pmix_custom_group:
            return Activity::group;
        case pmix_custom_get:
            break;
    }
    return Activity::get;
}

std::vector<LocalWait> waits_from(const std::vector<pmix_custom_arrival>& arrivals) {
    std::vector<LocalWait> waits;
    for (auto next = arrivals.begin(); next != arrivals.end();) {
        const pmix_custom_arrival& first = *next;
        std::vector<Rank> arrived;
        for (; next != arrivals.end() && next->wait == first.wait; ++next) arrived.push_back(next->rank);
        const auto awaited = participants_in(first.awaited, first.awaited_count);
        if (!awaited || awaited->own.empty()) continue;
        // The first to arrive stays first, and its request names this wait and no later one.
        waits.push_back({activity_of(first), awaited->own, RankSet::of(std::move(arrived)),
                         (uint64_t{first.rank} << 32U) | first.request});
    }
    return waits;
}

bool in_group_round() {
    const auto rounds = node().collectives.open_rounds();
    return std::ranges::any_of(rounds, [](const auto& round) { return round.id.kind == Activity::group; });
}

// libpmix 6 shows only that some group operation is open, and neither its members nor who has arrived. So it is listed
// with no rank missing, and counts as the same wait until libpmix next tells us of a group.
LocalWait unnamed_group_wait(uint32_t calls_so_far) {
    const auto here = own_step().local_ranks();
    const RankSet everyone = RankSet::of({here.begin(), here.end()});
    return {Activity::group, everyone, everyone, calls_so_far};
}

void look_inside(Report report) {
    on_progress_thread([report = std::move(report)] {
        std::vector<pmix_custom_arrival> arrivals;
        const auto note = [](const pmix_custom_arrival* arrival, void* all) {
            upcall([&] {
                static_cast<std::vector<pmix_custom_arrival>*>(all)->push_back(*arrival);
                return PMIX_SUCCESS;
            });
        };
        pmix_custom_visit_arrivals(note, &arrivals);
        on_loop([report, waits = waits_from(arrivals), open = pmix_custom_has_open_group(),
                 calls = group_calls()]() mutable {
            if (open && !in_group_round()) waits.push_back(unnamed_group_wait(calls));
            report(std::move(waits));
        });
    });
}

}  // namespace

void watch_local_waits() {
    if (sees_inside_libpmix()) return node().watchdog.add_source(look_inside);
    log::info("{}, so waits within the node are not seen; rebuild pmix_custom", why_waits_are_unseen().value_or(""));
}

}  // namespace pmix_custom::pmix
