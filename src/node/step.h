// The facts of a step, as one of its nodes has them. None ever changes.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "job/layout.h"
#include "job/rank_set.h"
#include "job/settings.h"
#include "job/spawn.h"
#include "job/task_command.h"

namespace pmix_custom {

struct Step {
    StepId id;
    Layout layout;
    Settings settings;
    NodeId self = 0;
    uint32_t universe_size = 0;
    std::optional<ProcessId> parent;  // if it was spawned
    std::vector<Program> programs;    // likewise: one for each app
    EndingRules ending;
    std::vector<TaskCommand> commands = {};  // of each component, unless it was spawned
    uint32_t gpus_per_task = 0;              // of a spawned step

    const std::string& node_name() const { return layout.name_of(self); }
    std::span<const Rank> local_ranks() const { return layout.ranks_on(self); }
    // Whether the user has chosen that the others go on when a rank dies.
    bool survives_deaths() const { return settings.fault_tolerant || ending.survives_deaths; }
    // The one test for a client "under a shell": in a step where the shell decides, any client but the task itself.
    // Such a client fails alone, and never ends the step. Reporter acts on that for the node, and tells srun.
    bool is_under_shell(uint32_t program, uint32_t task) const { return ending.shell_decides && program != task; }
    size_t count_local(const RankSet& ranks) const {
        return std::ranges::count_if(local_ranks(), [&](Rank rank) { return ranks.contains(rank); });
    }
};

}  // namespace pmix_custom
