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
    // Its end is the abort's consequence, and no cause of its own.
    void note_abort(Rank rank) { aborters_.insert(rank); }
    bool has_aborted(Rank rank) const { return aborters_.contains(rank); }

    // For each report of a rank, which the step's state has taken in.
    void on_report(const RankState& rank);
    void on_stranded(Rank rank, Activity activity, MpiCall mpi_call);
    // Adds a death that the user has not been told of, since it may be the true cause.
    Cause with_untold_death(Cause cause, std::optional<Rank> subject) const;

    // No more reports will come.
    void conclude();

private:
    bool may_be_cancelled(const RankState& rank) const;
    void propose_end_of(const RankState& rank, const CauseSelector::Words& words);
    void await_cancellation(const RankState& rank);
    Cause words_for_death(Rank rank) const;
    bool all_ended() const;
    bool any_unfinished() const;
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
    // The first of them, or the first since that one came back.
    std::optional<Rank> first_quiet_;
    TimePoint first_quiet_at_;
    TimePoint last_end_at_;
    bool warned_ = false;
    bool may_warn_ = false;  // slurmctld has said that it is not the cause
    std::unique_ptr<Timer> warning_timer_;
    std::unique_ptr<Timer> grace_timer_;
};

}  // namespace pmix_custom
