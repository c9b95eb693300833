#include "node/reporter.h"

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {

Reporter::Reporter(Loop& loop, const Step& step, LocalRanks& local_ranks, Uplink& uplink)
    : loop_(loop),
      step_(step),
      local_ranks_(local_ranks),
      uplink_(uplink),
      flush_timer_(loop.timer([this] { flush(); })) {
    local_ranks.listen([this](const RankState& state) { on_change(state); });
}

void Reporter::on_change(const RankState& state) {
    if (!state.ended && state.stage == Stage::connected) {
        log::debug("rank {} connected", state.rank);
        const bool under_shell = local_ranks_.is_under_shell(state.rank);
        if (told_under_shell_ < under_shell) uplink_.tell(control::InUse{under_shell});
        told_under_shell_ = std::max(told_under_shell_, std::optional(under_shell));
    }
    if (!state.ended && state.stage == Stage::finalized) log::debug("rank {} finalized", state.rank);
    if (state.died() && !step_is_ending_) log::info("rank {} has gone without finalizing", state.rank);

    const bool is_back = !state.finished() && reported_finished_.erase(state.rank) > 0;
    if (!state.finished() && !is_back) return;
    if (state.finished()) reported_finished_.insert(state.rank);
    unreported_[state.rank] = state;
    // Ranks tend to finish together, so that goes in batches. Once all have, the loss of this agent is harmless.
    const bool last_to_finalize = !state.ended && local_ranks_.all_finished();
    if (state.died() || is_back || last_to_finalize || unreported_.size() == control::Progress::max_ranks_each) {
        flush();
    } else if (!flush_timer_->running()) {
        flush_timer_->start(timing::ends_batched);
    }
}

void Reporter::flush() {
    flush_timer_->cancel();
    control::Progress progress;
    for (const auto& [rank, state] : std::exchange(unreported_, {})) progress.ranks.push_back(state);
    if (!progress.ranks.empty()) uplink_.tell(progress);
}

void Reporter::await_verdict() {
    if (!awaits_verdict_since_ && !local_ranks_.any_under_shell()) awaits_verdict_since_ = loop_.now();
}

void Reporter::stranded(const control::Stranded& report, const Action& weighed) {
    if (!weighed && !step_is_ending_) {
        log::info("a {} waits for {}, which will never come", name_of(report.activity),
                  step_.layout.describe(report.rank));
        await_verdict();
    }
    flush();
    uplink_.ask(report, timing::stranded_answer, [weighed](const Result<Empty>&) {
        if (weighed) weighed();
    });
}

void Reporter::link_lost(NodeId peer, const std::string& reason) {
    if (step_is_ending_ || !reported_links_.insert(peer).second) return;
    log::error("lost the link to {}: {}", step_.layout.name_of(peer), reason);
    await_verdict();
    uplink_.tell(control::LinkLost{peer, reason});
}

void Reporter::aborted(Rank rank, int code, std::string_view text, Callback<> heard) {
    // "N/A" is all that Open MPI 4 ever has to say.
    text = trim(text);
    const std::string how =
        fmt::format("with code {}{}", code, text.empty() || text == "N/A" ? "" : ": " + printable(text));
    const std::string who = step_.layout.describe(rank);
    if (local_ranks_.is_under_shell(rank)) {
        return client_failed(rank, fmt::format("a program of {} aborted {}.", who, how), std::move(heard));
    }
    // An exit status has eight bits, and a failure must not wrap around to success.
    const int low_bits = static_cast<uint8_t>(code);
    await_verdict();
    uplink_.report({fmt::format("{} aborted the step {}. See its output for why.", who, how),
                    code != 0 && low_bits == 0 ? 1 : low_bits, false, rank},
                   std::move(heard));
}

void Reporter::client_failed(Rank rank, const std::string& message, Callback<> heard) {
    if (!local_ranks_.is_under_shell(rank)) {
        await_verdict();
        return uplink_.report({message}, std::move(heard));
    }
    log::info("{}", message);
    heard(fail(Errc::refused, "the shell decides"));
}

void Reporter::second_client(Rank rank) {
    if (step_.layout.size() == 1 || std::exchange(told_second_client_, true)) return;
    uplink_.tell(control::Notice{fmt::format(
        "{} has a second client while its first is still connected, as when an MPI program runs another with system(). "
        "Both take part as that rank, so the step may hang. Start the second with srun.",
        step_.layout.describe(rank))});
}

void Reporter::clients_turned_away() {
    uplink_.tell(control::Notice{
        fmt::format("libpmix turned the ranks away in PMIx init (MPI_Init). {}",
                    step_.settings.munge_clients
                        ? "With PMIxAuth=munge they must reach munged, which a container may hide."
                        : "Check that they have their PMIX_* variables unchanged, and see the slurmd log.")});
}

bool Reporter::ends_step(const Error& reason) const {
    if (local_ranks_.any_under_shell()) return false;
    return reason.code == Errc::lost || (reason.code == Errc::left && !step_.settings.fault_tolerant);
}

// Every node says so before it lets its ranks go, so that no rank's reaction can be taken for the cause.
void Reporter::call_failed(const Error& reason) {
    if (reason.code == Errc::too_large && !local_ranks_.any_under_shell()) uplink_.report({reason.message + "."});
}

}  // namespace pmix_custom
