#include "node/reporter.h"

#include "base/log.h"
#include "base/text.h"
#include "quirks/mpich.h"
#include "quirks/open_mpi.h"

namespace pmix_custom {

Reporter::Reporter(Loop& loop, const Step& step, LocalRanks& local_ranks, TaskControl& tasks, Uplink& uplink)
    : loop_(loop),
      step_(step),
      local_ranks_(local_ranks),
      uplink_(uplink),
      examiner_(loop, local_ranks, tasks),
      flush_timer_(loop.timer([this] { flush(); })) {
    local_ranks.listen([this](const RankState& state) { on_change(state); });
}

void Reporter::on_change(const RankState& state) {
    const bool under_shell = local_ranks_.is_under_shell(state.rank);
    const bool has_connected = !state.ended && state.stage == Stage::connected;
    if (has_connected) log::debug("rank {} connected", state.rank);
    if ((has_connected || state.died()) && told_in_use_.insert(under_shell).second)
        uplink_.tell(control::InUse{under_shell});
    if (!state.ended && state.stage == Stage::finalized) log::debug("rank {} finalized", state.rank);
    if (state.never_finalized() && !step_is_ending_) log::info("rank {} has gone without finalizing", state.rank);

    // A shell's program that dies leaves its rank as if it had never connected.
    if (state.died() || (state.stage == Stage::launched && (under_shell || state.wait_status.value_or(0) != 0))) {
        send_findings(state);
    } else {
        examiner_.clear(state.rank);
    }

    const bool is_back = !state.finished() && reported_finished_.erase(state.rank) > 0;
    if (!state.finished() && !is_back) return;
    if (state.finished()) reported_finished_.insert(state.rank);
    unreported_[state.rank] = state;
    // Ranks tend to finish or die together, so they go in batches. Once all have finalized, losing this agent is
    // harmless.
    const bool last_to_finalize = !state.ended && local_ranks_.all_finished();
    const bool first_to_die = state.died() && loop_.now() >= deaths_batched_until_;
    if (state.died()) deaths_batched_until_ = loop_.now() + timing::ends_batched;
    if (first_to_die || is_back || last_to_finalize || unreported_.size() == control::Progress::max_ranks_each) {
        flush();
    } else if (!flush_timer_->running()) {
        flush_timer_->start(timing::ends_batched);
    }
}

void Reporter::send_findings(const RankState& state) {
    if (step_is_ending_) return;
    control::Findings findings = examiner_.examine(state);
    findings.under_shell = local_ranks_.is_under_shell(state.rank);
    if (findings.memory || findings.full_directory) uplink_.tell(findings);
}

void Reporter::flush() {
    flush_timer_->cancel();
    control::Progress progress;
    for (const auto& [rank, state] : std::exchange(unreported_, {})) progress.ranks.push_back(state);
    if (!progress.ranks.empty()) uplink_.tell(progress);
}

Reporter::Awaiting Reporter::await_verdict() {
    if (calls_fail_alone()) return nullptr;
    Awaiting since = awaits_verdict_since_.lock();
    if (!since) awaits_verdict_since_ = since = std::make_shared<TimePoint>(loop_.now());
    return since;
}

std::optional<TimePoint> Reporter::awaits_verdict_since() const {
    const Awaiting since = awaits_verdict_since_.lock();
    return since ? std::optional(*since) : std::nullopt;
}

void Reporter::expect_verdict(Activity activity) {
    if (verdict_timer_ || step_is_ending_) return;
    awaits_end_ = await_verdict();
    verdict_timer_ = loop_.timer([this, activity] { uplink_.tell(control::Unanswered{activity}); });
    verdict_timer_->start(timing::verdict_due);
}

void Reporter::step_is_ending() {
    step_is_ending_ = true;
    verdict_timer_.reset();
}

void Reporter::stranded(const control::Stranded& report) {
    if (step_is_ending_) return;
    log::info("a {} waits for {}, which will never come", name_of(report.activity), step_.layout.describe(report.rank));
    flush();
    uplink_.ask(report, no_deadline, [awaiting = await_verdict()](const Result<Empty>&) {});
}

void Reporter::stranded_get(Rank rank, const Action& weighed) {
    flush();
    uplink_.ask(control::Stranded{rank, Activity::get}, timing::stranded_answer,
                [weighed](const Result<Empty>&) { weighed(); });
}

void Reporter::link_lost(const control::LinkLost& report, const Action& given_up) {
    if (step_is_ending_ || !reported_links_.insert(report.peer).second) return;
    log::error("lost the link to {}: {}", step_.layout.name_of(report.peer), report.reason);
    uplink_.ask(report, no_deadline, [given_up, awaiting = await_verdict()](const Result<Empty>& answer) {
        if (answer && given_up) given_up();
    });
}

void Reporter::overdue(const control::Overdue& report, const Action& told) {
    const control::Wait& wait = report.wait;
    log::info("a {} of {} has been open for {} s; missing here: {}", name_of(wait.activity), wait.ranks.describe(),
              wait.waited_ms / 1000, wait.missing_here.describe());
    uplink_.ask(report, report.expired ? no_deadline : timing::first_notice,
                [told, awaiting = report.expired ? await_verdict() : nullptr](const Result<Empty>&) {
                    if (told) told();
                });
}

void Reporter::report(const control::Failed& failure, Callback<> heard) {
    uplink_.report(failure,
                   [heard = std::move(heard), awaiting = await_verdict()](const Result<>& answer) { heard(answer); });
}

void Reporter::aborted(Rank rank, int code, std::string_view text, Callback<> heard) {
    text = trim(text);
    const std::string how = fmt::format("with code {}{}", code,
                                        text.empty() || text == open_mpi::no_abort_text ? "" : ": " + printable(text));
    const std::string who = step_.layout.describe(rank);
    if (local_ranks_.is_under_shell(rank)) {
        return client_failed(rank, fmt::format("a program of {} aborted {}.", who, how), std::move(heard));
    }
    flush();
    if (const RankState* state = local_ranks_.find(rank)) send_findings(*state);
    // An exit status has eight bits, and a failure must not wrap around to success.
    const int low_bits = static_cast<uint8_t>(code);
    // OpenSHMEM's shmem_global_exit(0) is an abort too.
    report({code == 0 ? fmt::format("{} ended the step {}.", who, how)
                      : fmt::format("{} aborted the step {}. See its output for why.", who, how),
            code != 0 && low_bits == 0 ? 1 : low_bits, false, rank},
           std::move(heard));
}

void Reporter::client_failed(Rank rank, const std::string& message, Callback<> heard) {
    if (!local_ranks_.is_under_shell(rank)) return report({message}, std::move(heard));
    log::info("{}", message);
    heard(fail(Errc::refused, "the shell decides"));
}

void Reporter::second_client(Rank rank, bool speaks_pmi) {
    if (step_.layout.size() == 1 || std::exchange(told_second_client_, true)) return;
    const char* example =
        speaks_pmi ? "a pool of workers runs MPICH programs" : "an MPI program runs another with system()";
    const std::string advice = speaks_pmi ? fmt::format("If each program is to run alone, {}", mpich::how_to_run_alone)
                                          : "Start the second with srun";
    uplink_.tell(control::Notice{fmt::format("{} has a second client while its first is still connected, as when {}. "
                                             "Both take part as that rank, so the step may hang. {}.",
                                             step_.layout.describe(rank), example, advice),
                                 control::Notice::Kind::second_client});
}

void Reporter::clients_turned_away() {
    uplink_.tell(control::Notice{
        fmt::format("libpmix turned the ranks away in PMIx init (MPI_Init). {}",
                    step_.settings.munge_clients
                        ? "With PMIxAuth=munge they must reach munged, which a container may hide."
                        : "Check that they have their PMIX_* variables unchanged, and see the slurmd log."),
        control::Notice::Kind::turned_away});
}

bool Reporter::ends_step(const Error& reason) const {
    if (calls_fail_alone()) return false;
    if (reason.code == Errc::lost) return !step_.ending.survives_deaths;
    return reason.code == Errc::left && !step_.survives_deaths();
}

// Every node reports the limit before it lets its ranks go, so that no rank's reaction can be taken for the cause.
void Reporter::call_failed(const Error& reason) {
    if (reason.code == Errc::too_large && !calls_fail_alone()) uplink_.report({reason.message + "."});
}

}  // namespace pmix_custom
