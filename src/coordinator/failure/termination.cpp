#include "coordinator/failure/termination.h"

#include <algorithm>
#include <csignal>

namespace pmix_custom {

StepTermination::StepTermination(Loop& loop, const Layout& layout, const StepState& state, AgentLinks& agents,
                                 Srun& srun, EndingRules rules)
    : layout_(layout),
      state_(state),
      agents_(agents),
      srun_(srun),
      kill_wait_(rules.kill_wait()),
      goes_on_(rules.survives_deaths),
      written_off_(layout.node_count()),
      term_timer_(loop.timer([this] { srun_.signal_step(SIGTERM); })),
      kill_timer_(loop.timer([this] { kill_the_rest(); })),
      abandon_timer_(loop.timer([this] { srun_.abandon_step(std::max(exit_code().code, 1)); })) {}

// Whether the node may have tasks that only Slurm can signal.
bool StepTermination::lacks_agent(NodeId node) const {
    const StepState::NodeState& known = state_.node(node);
    if (written_off_[node] || state_.all_ended_on(node)) return false;
    return known.end_reason ? known.end_reason->code == Errc::lost : agents_.outage_of(node).has_value();
}

void StepTermination::tell(const Cause& cause) {
    cause_ = cause;
    if (!cause.message.empty() && cause.is_recorded) choose_recorder(*cause_);
    std::sort(cause_->nodes.begin(), cause_->nodes.end());
    if (!cause.message.empty()) srun_.print(cause.message);
}

// Chooses the node that logs the record: the named one if we can reach its agent or keeper, or else any other.
void StepTermination::choose_recorder(Cause& cause) {
    const auto hears = [this](NodeId node) {
        const StepState::NodeState& known = state_.node(node);
        const auto ranks = layout_.ranks_on(node);
        const bool awaits_verdict = std::ranges::any_of(ranks, [this](Rank rank) { return state_.rank(rank).died(); });
        return known.end_reason ? waiting_keepers_.contains(node)
                                : known.join && !written_off_[node] && (awaits_verdict || !state_.all_ended_on(node));
    };
    std::optional<NodeId> named = layout_.find_node(cause.record.node);
    if (!named && !cause.nodes.empty()) named = cause.nodes.front();
    if (named) cause.record.node = layout_.name_of(*named);
    if (named && hears(*named)) {
        recorder_ = named;
        return;
    }
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        if (!hears(node)) continue;
        recorder_ = node;
        if (!agents_.outage_of(node)) return;
    }
}

void StepTermination::keeper_waits(NodeId node, bool waits) {
    if (waits) {
        waiting_keepers_.insert(node);
    } else {
        waiting_keepers_.erase(node);
    }
}

void StepTermination::begin() {
    if (!last_look_ || cause_.value().message.empty()) return signal_tasks();
    last_look_([this] { signal_tasks(); });
}

void StepTermination::when_signalling(Action action) {
    if (signalling_) return action();
    after_look_.push_back(std::move(action));
}

void StepTermination::signal_tasks() {
    signalling_ = true;
    for (const Action& action : std::exchange(after_look_, {})) action();
    // Slurm can only signal all tasks, and none should get SIGTERM twice.
    for (NodeId node = 0; node < layout_.node_count(); ++node) slurm_signals_ |= lacks_agent(node);
    if (slurm_signals_) term_timer_->start(timing::output_drain);

    for (NodeId node = 0; node < layout_.node_count(); ++node) agents_.tell(node, order_for(node));
    kill_timer_->start(timing::output_drain + kill_wait_ + timing::slurm_kills_later);
    check_progress();
}

control::Terminate StepTermination::order_for(NodeId node) const {
    const bool named = cause_ && std::binary_search(cause_->nodes.begin(), cause_->nodes.end(), node);
    // A node that joins now has started its tasks too late for Slurm's signal.
    return {named ? cause_->message : "", slurm_signals_ && term_timer_->running(),
            node == recorder_ ? std::optional(cause_.value().record) : std::nullopt};
}

void StepTermination::write_off(NodeId node) {
    written_off_[node] = true;
    any_written_off_ = true;
    check_progress();
}

// With a node written off, srun is ended as soon as the other nodes' tasks have.
void StepTermination::check_progress() {
    if (!any_written_off_) return;
    while (first_running_ < layout_.node_count() &&
           (written_off_[first_running_] || state_.all_ended_on(first_running_))) {
        ++first_running_;
    }
    if (first_running_ == layout_.node_count() && (signalling_ || goes_on_)) kill_the_rest();
}

// Slurm reaches what the agents could not: a task without an agent, or its stray children.
void StepTermination::kill_the_rest() {
    if (std::exchange(abandoning_, true)) return;
    term_timer_->cancel();
    kill_timer_->cancel();
    bool node_lost = false;
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        node_lost |=
            written_off_[node] || lacks_agent(node) || !(state_.node(node).link || state_.node(node).end_reason);
    }
    srun_.signal_step(SIGKILL);
    abandon_timer_->start(node_lost ? timing::abandon_lost_tasks : timing::abandon_slow_tasks);
}

ExitCode StepTermination::exit_code() const {
    if (!cause_) return {};
    return {cause_->exit_code.value_or(0), !cause_->exit_code, cause_->is_abort};
}

}  // namespace pmix_custom
