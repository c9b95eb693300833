// Chooses the one cause that a step is ended for, and makes sure that it is not Slurm who is ending it.
//
//     watching --propose--> weighing --a moment--> asking Slurm --+--> ending
//                                                                 +--> leaving it to Slurm
//
// Until the step is ending, a cause of a higher precedence replaces the candidate. Among equals the first stays.
// In a preemption's grace time, a death by Slurm's signal leads back to watching. slurmctld's silence proves nothing:
// if it is slow, a cause that can't be its doing is told, but no task is signalled until the question has come back.
#pragma once

#include <functional>
#include <vector>

#include "coordinator/failure/termination.h"

namespace pmix_custom {

class CauseSelector {
public:
    enum class Precedence : uint8_t {
        echo,   // a broken link, or a wait for a rank that has finalized but not ended
        abort,  // Open MPI 5 aborts when a peer's socket closes, which can be before we hear of that peer's death
        // The last three are equals, but two of them wait a moment for what else has happened.
        maybe_cancelled,  // a death by a signal, which may be on its way to every rank
        maybe_reaction,   // a failure, perhaps because of a rank whose leaving has yet to be reported
        proof,
    };
    // Called at the last moment, when the most is known.
    using Words = std::function<Cause()>;

    CauseSelector(Loop& loop, StepId step, const Layout& layout, Srun& srun, StepTermination& termination);

    void propose(Precedence precedence, std::string_view report, Words words);
    void propose(Precedence precedence, const Cause& cause);
    // Gives a candidate that may be a cancellation this much time from now.
    void weigh_for(Duration time);

    // Tells the user of something that does not end the step, unless it is ending anyway.
    void tell(const std::string& message);
    // Tells the user in a moment, or as part of the step's cause if one is taken before that.
    void tell_soon(const std::string& message);
    // Askers share a question, and a recent answer.
    void ask_slurm(std::function<void(SlurmState)> done);
    // A rank has ended in a way that we don't know. From now on nobody is blamed without slurmctld's answer.
    void note_doubt() { in_doubt_ = true; }
    // A rank has died by a signal that Slurm sends. Nobody is blamed without an answer that is newer than this.
    void note_signal();

    // Runs once the step is ending (true) or has been left to Slurm (false), or at once if that is so already.
    void when_decided(std::function<void(bool ours)> action);
    // Runs once, as soon as it is certain that the step will not go on.
    void when_certain_to_end(Action action) { certain_end_listeners_.push_back(std::move(action)); }
    // Gives the candidate no more time. `done` runs when nothing is left to decide or to tell.
    void conclude(const Action& done);

    bool has_candidate() const { return state_ != State::watching; }
    bool is_ending() const { return state_ == State::ending; }
    bool is_left_to_slurm() const { return state_ == State::left_to_slurm; }
    // In place of `cause`, if slurmctld's last answer shows that the node which it names is no longer the job's.
    Cause unless_node_was_taken(Cause cause) const;
    const std::optional<Cause>& taken() const { return taken_; }

    // For a step that has spawned another.
    void allow_for_children() { has_children_ = true; }
    // Every message begins with its subject, which is "step 7.0" unless this is called.
    void set_subject(const std::string& subject) { prefix_ = subject + ": "; }
    // For a circumstance that may explain whatever goes wrong.
    void add_to_any_cause(const std::string& sentence) { suffix_ += " " + sentence; }

private:
    enum class State : uint8_t { watching, weighing, asking, ending, left_to_slurm };

    struct Candidate {
        Precedence precedence{};
        Words words;
    };

    void ask();
    void hear_slurm(SlurmAnswer whole);
    void weigh(SlurmState answer);
    void on_slurm_slow();
    void take_candidate();
    void decide(State outcome);
    void announce_certain_end();
    void tell_held_notices();

    const Clock& clock_;
    const Layout& layout_;
    Srun& srun_;
    StepTermination& termination_;
    State state_ = State::watching;
    std::optional<Candidate> candidate_;
    std::optional<Candidate> runner_up_;  // the best that can't be a cancellation, if the candidate can
    std::unique_ptr<Timer> weighing_timer_;

    std::vector<std::function<void(SlurmState)>> askers_;  // of the question that is on its way
    SlurmState answer_ = SlurmState::unknown;
    std::set<std::string> jobs_nodes_;
    TimePoint answer_expires_;
    bool in_doubt_ = false;
    std::unique_ptr<Timer> patience_timer_;
    Action concluded_;

    std::vector<std::function<void(bool)>> decision_listeners_;
    std::vector<Action> certain_end_listeners_;
    std::vector<std::string> held_notices_;
    std::unique_ptr<Timer> held_notice_timer_;
    std::string prefix_;
    std::string suffix_;
    bool has_children_ = false;
    std::optional<Cause> taken_;
};

}  // namespace pmix_custom
