#include "coordinator/failure/arbiter.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

using Precedence = CauseSelector::Precedence;

using NoticeKind = control::Notice::Kind;

// Every rank may have the same thing to say.
constexpr size_t max_notices_of_a_kind = 8;

}  // namespace

FailureArbiter::FailureArbiter(const Parts& parts)
    : loop_(parts.loop),
      layout_(parts.layout),
      rules_(parts.rules),
      state_(parts.state),
      links_(parts.links),
      agents_(parts.agents),
      termination_(parts.loop, layout_, state_, agents_, parts.srun, rules_),
      selector_(parts.loop, parts.step, layout_, parts.srun, termination_),
      evidence_(layout_, state_),
      deaths_(parts.loop, layout_, state_, evidence_, selector_, rules_),
      lateness_(parts.loop, parts.step, layout_, state_, agents_, selector_, parts.settings),
      survivors_(parts.loop, layout_, state_, agents_, selector_, parts.settings.silence_limit,
                 [this](NodeId node, const Outage& outage) { on_cut_off(node, outage.reason); }) {
    agents_.on<control::Join>(std::bind_front(&FailureArbiter::on_join, this));
    agents_.on<control::InUse>(std::bind_front(&FailureArbiter::on_in_use, this));
    agents_.on<control::Findings>(std::bind_front(&FailureArbiter::on_findings, this));
    agents_.on<control::Progress>(std::bind_front(&FailureArbiter::on_progress, this));
    agents_.serve<control::Stranded>([this](NodeId node, const auto& stranded, const auto& weighed) {
        on_stranded(node, stranded, weighed, loop_.now());
    });
    agents_.on<control::Unanswered>(std::bind_front(&FailureArbiter::on_unanswered, this));
    agents_.serve<control::LinkLost>(std::bind_front(&FailureArbiter::on_link_lost, this));
    agents_.serve<control::Overdue>(std::bind_front(&FailureArbiter::on_overdue, this));
    agents_.on<control::Notice>([this](NodeId node, const control::Notice& notice) {
        log_report(node, notice.message);
        if (is_first_time(notice)) selector_.tell_soon(notice.message);
    });
    links_.serve<control::Failed>(std::bind_front(&FailureArbiter::on_failed, this));
    links_.serve<control::AgentEnded>(
        [this](PeerId, const control::AgentEnded& ended, const auto& reply) { on_agent_ended(ended, reply); });
    agents_.serve<control::GetVerdict>(
        [this](NodeId node, control::GetVerdict, const auto& reply) { give_verdict(node, reply); });
    links_.on_gone([this](PeerId link, const Error& end_reason) {
        if (const auto node = state_.heard_from(link)) agent_gone(*node, end_reason);
    });
    parts.table.on_break([this] { lateness_.on_break(); });
}

void FailureArbiter::log_report(NodeId node, std::string_view what) const {
    if (log::enabled(log::Level::debug)) log::debug("report from {}: {}", layout_.name_of(node), printable(what));
}

void FailureArbiter::on_join(NodeId node, control::Join join) {
    if (first_joined_) {
        const auto cause =
            diagnosis::disagreement(layout_, *first_joined_, *state_.node(*first_joined_).join, node, join);
        if (cause) propose_once_in_use([this, cause] { selector_.propose(Precedence::proof, *cause); });
    } else {
        first_joined_ = node;
        fault_tolerant_ = join.fault_tolerant;
        if (fault_tolerant_) deaths_.tolerate();
    }
    state_.joined(node, std::move(join));
    if (state_.joined_count() == layout_.node_count() && all_joined_) all_joined_();
    survivors_.on_join(node);
    if (selector_.is_ending()) agents_.tell(node, termination_.order_for(node));
}

void FailureArbiter::on_in_use(NodeId node, control::InUse use) {
    log_report(node, use.under_shell ? "a shell's program has connected" : "a rank has connected");
    in_use_ = true;
    under_shell_ |= use.under_shell;
    if (held_) std::exchange(held_, {})();
}

void FailureArbiter::on_findings(NodeId node, const control::Findings& findings) {
    log_report(node, findings.memory ? "a process was killed for memory" : "a directory is full");
    if (findings.rank >= layout_.size() || layout_.node_of(findings.rank) != node) return;
    if (!findings.under_shell) return evidence_.add(findings);
    if (findings.memory && findings.role != control::Findings::Role::bystander &&
        is_first_time({"", NoticeKind::memory}))
        selector_.tell(evidence_.notice_for(findings.rank, *findings.memory));
}

void FailureArbiter::on_progress(NodeId node, const control::Progress& progress) {
    for (const RankState& rank : progress.ranks) {
        const bool was_dead = rank.rank < layout_.size() && state_.rank(rank.rank).died();
        if (!state_.update(node, rank)) continue;
        if (!rank.finished()) evidence_.forget(rank.rank);
        if (rank.died() && log::enabled(log::Level::debug)) log_report(node, diagnosis::death_of(layout_, rank));
        if (rank.died() && !was_dead && fault_tolerant_)
            survivors_.announce(rank.rank, WIFSIGNALED(rank.wait_status.value_or(0)));
        deaths_.on_report(rank);
        if (!rank.gone()) continue;
        for (const auto& listener : rank_listeners_) listener(rank);
    }
    if (log::enabled(log::Level::debug)) log_report(node, fmt::format("news of {} ranks", progress.ranks.size()));
    termination_.check_progress();
    weigh_early_reports(node);
    survivors_.check_barriers();
}

void FailureArbiter::on_stranded(NodeId node, const control::Stranded& stranded, const Callback<Empty>& weighed,
                                 TimePoint heard) {
    if (stranded.rank >= layout_.size()) return weighed(fail(Errc::malformed, "no such rank"));
    log_report(node, fmt::format("a {} waits for rank {}", name_of(stranded.activity), stranded.rank));
    const RankState& rank = state_.rank(stranded.rank);
    const NodeId home = layout_.node_of(stranded.rank);
    const auto& end_reason = state_.node(home).end_reason;

    if (under_shell_) {
        const Cause cause = diagnosis::stranded(layout_, rank, stranded.activity, stranded.mpi_call);
        if (is_first_time({cause.message, NoticeKind::missing_rank})) selector_.tell(cause.message);
        return weighed(Empty{});
    }
    if (const Duration left = heard + timing::own_report - loop_.now(); !rank.finished() && !end_reason && left > 0s) {
        // The report of the rank's own node is on its way, and says how the rank finished.
        const auto early =
            early_reports_.emplace(home, EarlyReport{[=, this] { on_stranded(node, stranded, weighed, heard); }});
        early->second.timer = loop_.timer([this, early] {
            const Action weigh = std::move(early->second.weigh);
            early_reports_.erase(early);
            weigh();
        });
        return early->second.timer->start(left);
    }
    if (end_reason && end_reason->code == Errc::lost && !rank.ended) {
        on_agent_lost(home);
        if (rules_.survives_deaths) return weighed(Empty{});
    } else if (const auto& link = state_.node(home).undelivered; link && rank.stage == Stage::finalized) {
        on_link_lost(home, *link, [](const Result<Empty>&) {});
    } else if ((stranded.activity == Activity::get && rank.stage == Stage::finalized) ||
               (rank.died() && deaths_.are_tolerated())) {
        log::debug("the step goes on without that rank");
        return weighed(Empty{});
    } else if (!deaths_.has_aborted(stranded.rank)) {
        deaths_.on_stranded(stranded.rank, stranded.activity, stranded.mpi_call);
    }
    selector_.when_decided([weighed](bool) { weighed(Empty{}); });
}

// A shell's step and one in a preemption's grace time go on by design, with their calls held.
void FailureArbiter::on_unanswered(NodeId node, control::Unanswered report) {
    log_report(node, fmt::format("a {} is held without a verdict", name_of(report.activity)));
    if (under_shell_ || selector_.has_candidate()) return;
    selector_.propose(Precedence::maybe_cancelled, diagnosis::unanswered(layout_, node, report.activity));
}

void FailureArbiter::on_link_lost(NodeId node, const control::LinkLost& lost, const Callback<Empty>& given_up) {
    if (lost.peer >= layout_.node_count()) return;
    log_report(node, fmt::format("no link to {}: {}", layout_.name_of(lost.peer), lost.reason));
    if (lost.on_leaving) return state_.leaves_undelivered(node, {lost.peer, lost.reason, lost.stalls});
    const auto& end_reason = state_.node(lost.peer).end_reason;
    if (rules_.survives_deaths && !lost.stalls && agents_.outage_of(lost.peer)) on_cut_off(lost.peer, lost.reason);
    if (end_reason && end_reason->code == Errc::lost) {
        on_agent_lost(lost.peer);
        if (rules_.survives_deaths) given_up(Empty{});
        return;
    }
    selector_.propose(Precedence::echo, lost.reason, [this, node, lost] {
        if (lost.stalls) return diagnosis::link_stalls(layout_, node, lost.peer);
        if (!agents_.outage_of(lost.peer)) return diagnosis::link_lost(layout_, node, lost.peer, lost.reason);
        termination_.write_off(lost.peer);
        return diagnosis::cut_off(layout_, lost.peer, lost.reason);
    });
}

void FailureArbiter::on_overdue(NodeId node, const control::Overdue& overdue, const Callback<Empty>& told) {
    log_report(node, fmt::format("a {} has waited for {} ms", name_of(overdue.wait.activity), overdue.wait.waited_ms));
    // A limit of a shell's program fails only that program's call.
    if (overdue.expired && under_shell_ && overdue.expired->kind == control::TimeLimit::Kind::program)
        return told(Empty{});
    lateness_.on_overdue(overdue);
    if (!overdue.expired) return told(Empty{});
    selector_.when_decided([told](bool) { told(Empty{}); });
}

// The sender waits for the answer, so that its own exit is not taken for the cause.
void FailureArbiter::on_failed(PeerId sender, const control::Failed& failure, const Callback<Empty>& heard) {
    log::debug("report of a failure: {}", printable(failure.message));
    const auto node = state_.heard_from(sender);
    const Cause cause = diagnosis::reported(layout_, failure, node, sender);
    if (failure.stepd_lost && node) {
        termination_.write_off(*node);
        if (rules_.survives_deaths) {
            on_node_lost(*node, cause);
            return heard(Empty{});
        }
    }
    const auto aborter = cause.is_abort ? failure.aborter : std::nullopt;
    if (aborter) deaths_.note_abort(*aborter);
    selector_.propose(aborter ? Precedence::abort : Precedence::proof, failure.message,
                      [this, aborter, cause, now = loop_.now()] { return deaths_.in_context(cause, aborter, now); });
    selector_.when_decided([this, heard, has_aborted = failure.aborter.has_value()](bool ours) {
        if (!ours) return heard(fail(Errc::refused, "Slurm is ending the step"));
        if (!has_aborted) return heard(Empty{});
        // The rank stays in its call until its stack has been read.
        termination_.when_signalling([heard] { heard(Empty{}); });
    });
}

void FailureArbiter::on_agent_ended(const control::AgentEnded& ended, const Callback<control::Terminate>& reply) {
    if (nodes_by_name_.empty()) {
        for (NodeId node = 0; node < layout_.node_count(); ++node) nodes_by_name_.emplace(layout_.name_of(node), node);
    }
    if (!nodes_by_name_.contains(ended.node_name)) return reply(fail(Errc::not_found, "no such node"));
    const NodeId node = nodes_by_name_.at(ended.node_name);

    Error end_reason{Errc::left, "none of its tasks started"};
    if (ended.wait_status) {
        end_reason = {Errc::lost, diagnosis::end_of_agent(ended)};
        if (diagnosis::lacked_memory(ended)) agents_without_memory_.insert(node);
    } else {
        control::Progress never_started;
        for (const Rank rank : layout_.ranks_on(node)) never_started.ranks.push_back({rank, Stage::launched, true, {}});
        on_progress(node, never_started);
    }
    termination_.keeper_waits(node, ended.wait_status.has_value());
    agent_gone(node, end_reason);
    if (const auto link = state_.node(node).link) links_.drop(*link, end_reason);
    if (!selector_.has_candidate()) termination_.keeper_waits(node, false);
    give_verdict(node, reply);
}

void FailureArbiter::give_verdict(NodeId node, const Callback<control::Terminate>& reply) {
    if (!selector_.has_candidate()) return reply(control::Terminate{});
    selector_.when_decided([this, node, reply](bool) { reply(termination_.order_for(node)); });
}

void FailureArbiter::agent_gone(NodeId node, const Error& end_reason) {
    if (state_.node(node).end_reason) return;
    log_report(node, "its agent has gone: " + end_reason.message);
    const bool finished = end_reason.code == Errc::left || state_.all_ended_on(node);
    state_.gone(node, {finished ? Errc::left : Errc::lost, end_reason.message});
    // If the node's ranks had all finalized, the loss matters only to a later get, which reports itself.
    if (!finished && state_.node(node).ranks_unfinished > 0) {
        propose_once_in_use([this, node] {
            if (!under_shell_) on_agent_lost(node);
        });
    }
    weigh_early_reports(node);
    survivors_.check_barriers();
    if (node_gone_) node_gone_();
}

void FailureArbiter::weigh_early_reports(NodeId node) {
    std::vector<Action> due;
    const auto [first, last] = early_reports_.equal_range(node);
    for (auto early = first; early != last; ++early) due.push_back(early->second.weigh);
    early_reports_.erase(first, last);
    for (const Action& weigh : due) weigh();
}

void FailureArbiter::on_agent_lost(NodeId node) {
    on_node_lost(node, diagnosis::agent_lost(layout_, node, state_.node(node).end_reason.value().message,
                                             agents_without_memory_.contains(node)));
}

// If the node comes back after all, its agent is turned away, and ends its tasks.
void FailureArbiter::on_cut_off(NodeId node, const std::string& reason) {
    termination_.write_off(node);
    on_node_lost(node, diagnosis::cut_off(layout_, node, reason));
    if (rules_.survives_deaths) links_.drop(state_.node(node).link.value(), {Errc::lost, reason});
}

void FailureArbiter::on_node_lost(NodeId node, const Cause& cause) {
    if (!rules_.survives_deaths) return selector_.propose(Precedence::proof, cause);
    if (!given_up_.insert(node).second) return;
    for (const Rank rank : fault_tolerant_ ? layout_.ranks_on(node) : std::span<const Rank>()) {
        if (!state_.rank(rank).finished()) survivors_.announce(rank, false);
    }
    termination_.write_off(node);
    if (given_up_.size() > max_notices_of_a_kind) return;
    selector_.ask_slurm([this, cause](SlurmState) {
        selector_.tell(selector_.unless_node_was_taken(cause).message + " The other ranks go on.");
    });
}

// A step that never uses us must run as it would without us.
void FailureArbiter::propose_once_in_use(Action proposal) {
    if (in_use_) return proposal();
    log::debug("that is held until a rank connects");
    if (!held_) held_ = std::move(proposal);
}

bool FailureArbiter::is_first_time(const control::Notice& notice) {
    std::set<std::string>& told = told_[notice.kind];
    return told.size() < max_notices_of_a_kind && told.insert(notice.message).second;
}

void FailureArbiter::conclude(const Action& done) {
    deaths_.conclude();
    if (in_use_) lateness_.conclude();
    // A refusal is named only now, and only for a task that failed anyway: a stranger's knock must not end a step.
    const RankSet refused =
        state_.ranks_where([](const RankState& rank) { return rank.refused_uid && rank.wait_status.value_or(0) != 0; });
    if (!refused.empty()) {
        selector_.propose(Precedence::echo, diagnosis::refused(layout_, state_.rank(refused.ranges().front().first)));
    }
    selector_.conclude(done);
}

}  // namespace pmix_custom
