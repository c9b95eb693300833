// Waits that go on for long, and nodes that srun can't hear. Both are told, and only a limit that somebody set ends a
// step.
#pragma once

#include "coordinator/failure/cause_selector.h"
#include "coordinator/failure/diagnosis.h"

namespace pmix_custom {

// Who holds up `wait`, going by what each node says of itself.
diagnosis::Absentees find_absentees(const Layout& layout, const StepState& state, const AgentLinks::Statuses& statuses,
                                    const control::Wait& wait);

class Lateness {
public:
    Lateness(Loop& loop, StepId step, const Layout& layout, const StepState& state, AgentLinks& agents,
             CauseSelector& selector, const Settings& settings);

    void on_overdue(const control::Overdue& overdue);
    // The connection to some agent has broken.
    void on_break();
    // No more reports will come.
    void conclude() { check_contact({}); }

private:
    void notice(control::Wait wait, const AgentLinks::Statuses& statuses);
    void check_contact(Duration beyond_limit);

    Loop& loop_;
    StepId step_;
    const Layout& layout_;
    const StepState& state_;
    AgentLinks& agents_;
    CauseSelector& selector_;
    Duration silence_limit_;
    bool has_timeout_;

    bool timed_out_ = false;
    TimePoint next_inspection_;
    uint32_t last_noticed_ms_ = 0;
    TimePoint last_noticed_at_;

    std::unique_ptr<Timer> contact_timer_;
    bool told_out_of_contact_ = false;
};

}  // namespace pmix_custom
