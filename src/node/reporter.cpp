#include "node/reporter.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {

Reporter::Reporter(Loop& loop, const Step& step, LocalRanks& local_ranks, Messenger& peers, Collectives& collectives,
                   Uplink& uplink)
    : step_(step), uplink_(uplink), flush_timer_(loop.timer([this] { flush(); })) {
    local_ranks.listen([this](const RankState& state) { on_change(state); });
    collectives.on_desertion([this](const auto& id, NodeId node, const Error& why) { on_desertion(id, node, why); });
    peers.on_gone([this](PeerId peer, const Error& reason) {
        if (reason.code == Errc::left) return;
        log::error("lost the link to {}: {}", step_.layout.name_of(node_of_peer(peer)), reason.message);
        uplink_.tell(control::LinkLost{node_of_peer(peer), reason.message});
    });
}

void Reporter::on_change(const RankState& state) {
    if (!state.ended) {
        log::debug("rank {} {}", state.rank, state.stage == Stage::connected ? "connected" : "finalized");
        if (!std::exchange(told_in_use_, true)) uplink_.tell(control::InUse{});
        return;
    }
    unreported_.push_back(state);
    if (state.died() && !step_is_ending_) log::error("rank {} ended without finalizing", state.rank);
    // Ranks tend to end together, so orderly ends go in batches.
    if (state.died() || unreported_.size() == control::Ended::max_ranks_each) {
        flush();
    } else if (!flush_timer_->running()) {
        flush_timer_->start(timing::ends_batched);
    }
}

void Reporter::flush() {
    flush_timer_->cancel();
    if (!unreported_.empty()) uplink_.tell(control::Ended{std::exchange(unreported_, {})});
}

void Reporter::stranded(const control::Stranded& report, const Action& judged) {
    if (!report.harmless_if_finalized && !step_is_ending_) {
        log::error("a {} waits for {}, which will never come", name_of(report.activity),
                   step_.layout.describe(report.rank));
    }
    flush();
    uplink_.ask(report, timing::stranded_answer, [judged](const Result<Empty>&) {
        if (judged) judged();
    });
}

void Reporter::on_desertion(const CollectiveId& id, NodeId node, const Error& reason) {
    if (reason.code != Errc::left || step_.settings.fault_tolerant) return;
    const auto there = step_.layout.ranks_on(node);
    const auto member = std::find_if(there.begin(), there.end(), [&](Rank rank) { return id.ranks.contains(rank); });
    if (member != there.end()) stranded({*member, id.kind});
}

void Reporter::aborted(Rank rank, int code, std::string_view text, Callback<> heard) {
    std::string message = fmt::format("{} aborted the step with code {}", step_.layout.describe(rank), code);
    // "N/A" is all that Open MPI 4 ever has to say.
    text = trim(text);
    message += text.empty() || text == "N/A" ? "" : ": " + printable(text);
    // An exit status has eight bits, and a failure must not wrap around to success.
    const int low_bits = static_cast<uint8_t>(code);
    uplink_.report({message + ". See its output for why.", code != 0 && low_bits == 0 ? 1 : low_bits, false, rank},
                   std::move(heard));
}

bool Reporter::ends_step(const Error& reason) const {
    return reason.code == Errc::lost || (reason.code == Errc::left && !step_.settings.fault_tolerant);
}

// Every node says so before it lets its ranks go, so that no rank's reaction can be taken for the cause.
void Reporter::call_failed(const Error& reason) {
    if (reason.code != Errc::too_large) return;
    uplink_.report({reason.message + ". Put less data, or have the site raise that setting in mpi.conf."});
}

}  // namespace pmix_custom
