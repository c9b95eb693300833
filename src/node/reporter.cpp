#include "node/reporter.h"

#include <algorithm>

#include "base/log.h"

namespace pmix_custom {

Reporter::Reporter(Loop& loop, const Step& step, Roster& roster, Messenger& peers, Collectives& collectives,
                   Uplink& uplink)
    : step_(step), uplink_(uplink), flush_timer_(loop.timer([this] { flush(); })) {
    roster.listen([this](const Roster::RankState& state) { on_change(state); });
    collectives.on_desertion([this](const auto& id, NodeId node, const Error& why) { on_desertion(id, node, why); });
    peers.on_gone([this](NodeId peer, const Error& reason) {
        if (reason.code == Errc::left) return;
        log::error("lost the link to {}: {}", step_.layout.name_of(peer), reason.message);
        uplink_.tell(control::LinkLost{peer, reason.message});
    });
}

void Reporter::on_change(const Roster::RankState& state) {
    if (!state.ended) {
        log::debug("rank {} {}", state.rank, state.stage == control::Stage::connected ? "connected" : "finalized");
        if (!std::exchange(told_in_use_, true)) uplink_.tell(control::InUse{});
        return;
    }
    unreported_.push_back(state);
    if (state.died() && !step_is_ending_) log::error("rank {} ended without finalizing", state.rank);
    // Ranks tend to end together, and an orderly end is no news.
    if (state.died() || unreported_.size() == control::Ended::max_ranks_each) {
        flush();
    } else if (!flush_timer_->running()) {
        flush_timer_->start(100ms);
    }
}

void Reporter::flush() {
    flush_timer_->cancel();
    if (!unreported_.empty()) uplink_.tell(control::Ended{std::exchange(unreported_, {})});
}

void Reporter::stranded(const control::Stranded& report, const Action& judged) {
    if (!report.harmless_if_finalized && !step_is_ending_) {
        log::error("a {} waits for {}, which will never come", report.activity, step_.layout.describe(report.rank));
    }
    flush();
    uplink_.ask(report, 2s, [judged](const Result<Empty>&) {
        if (judged) judged();
    });
}

void Reporter::on_desertion(const CollectiveId& id, NodeId node, const Error& reason) {
    if (reason.code != Errc::left || step_.settings.fault_tolerant) return;
    const auto there = step_.layout.ranks_on(node);
    const auto member = std::find_if(there.begin(), there.end(), [&](Rank rank) { return id.ranks.contains(rank); });
    if (member != there.end()) stranded({*member, id.kind_name()});
}

bool Reporter::release_after(const Error& reason) {
    if (reason.code == Errc::lost) return false;
    if (reason.code == Errc::left) return step_.settings.fault_tolerant;
    // Every node says so before it lets its ranks go, so that no rank's reaction can be taken for the cause.
    if (reason.code == Errc::too_large) {
        uplink_.report({reason.message + ". Put less data, or have the site raise that setting in mpi.conf."});
    }
    return true;
}

}  // namespace pmix_custom
