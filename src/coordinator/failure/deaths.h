// What becomes of a step when one of its ranks goes between init and finalize, or others wait for one that has gone.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "coordinator/failure/cause_selector.h"
#include "coordinator/failure/evidence.h"
#include "job/settings.h"

namespace pmix_custom {

class Deaths {
public:
    Deaths(Loop& loop, const Layout& layout, const StepState& state, const Evidence& evidence, CauseSelector& selector,
           EndingRules rules);

    // From now on a death is only told.
    void tolerate() { tolerated_ = true; }
    bool are_tolerated() const { return tolerated_; }
    // The rank's end is the abort's consequence, and no cause of its own.
    void note_abort(Rank rank) { aborters_.insert(rank); }
    bool has_aborted(Rank rank) const { return aborters_.contains(rank); }

    // For each report of a rank, which the step's state has taken in.
    void on_report(const RankState& rank);
    void on_stranded(Rank rank, Activity activity, MpiCall mpi_call);
    // Adds what else is known to a cause that was reported at `failed_at`, and whose subject is `failed`: a rank that
    // had left before, and what the nodes have found.
    Cause in_context(Cause cause, std::optional<Rank> failed, TimePoint failed_at) const;

    // No more reports will come.
    void conclude();

private:
    bool may_be_cancelled(const RankState& rank) const;
    void propose_end_of(const RankState& rank, const CauseSelector::Words& words);
    void await_cancellation(const RankState& rank);
    std::optional<Cause> signal_to_many(const RankState& first) const;
    std::optional<Rank> who_left_before(Rank failed, TimePoint failed_at) const;
    void warn();
    void end_of_grace();

    const Clock& clock_;
    const Layout& layout_;
    const StepState& state_;
    const Evidence& evidence_;
    CauseSelector& selector_;
    EndingRules rules_;
    bool tolerated_;
    std::set<Rank> aborters_;

    // The first rank whose end may be a cancellation, and whether one has ended in another way since.
    std::optional<Rank> first_signalled_;
    TimePoint first_signalled_at_;
    bool outlived_ = false;

    // The ranks whose deaths do not end the step by themselves, and when each died. One that comes back is taken out.
    std::map<Rank, TimePoint> quiet_deaths_;
    // The ranks of a PyTorch step that have ended without a failure, and when.
    std::vector<std::pair<Rank, TimePoint>> torch_ends_;
    // The first quiet death, or the first since that rank came back.
    std::optional<Rank> first_quiet_;
    TimePoint first_quiet_at_;
    TimePoint last_end_at_;
    bool warned_ = false;
    bool may_warn_ = false;  // slurmctld has said that Slurm is not the cause
    std::unique_ptr<Timer> warning_timer_;
    std::unique_ptr<Timer> grace_timer_;
};

}  // namespace pmix_custom
