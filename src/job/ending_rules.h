// What slurm.conf and srun's options say about how a step may be ended.
#pragma once

#include <tuple>

#include "base/time.h"

namespace pmix_custom {

struct EndingRules {
    uint32_t kill_wait_s = 30;     // Slurm's KillWait
    bool survives_deaths = false;  // --no-kill, or --kill-on-bad-exit=0
    bool shell_decides = false;    // a step of one rank, or with --pty: a task's children can't end it

    Duration kill_wait() const { return std::chrono::seconds(kill_wait_s); }

    static auto fields(auto& m) { return std::tie(m.kill_wait_s, m.survives_deaths, m.shell_decides); }
};

}  // namespace pmix_custom
