// A step's status, checked and put in the reader's terms. The owner's srun has sent it and root may be reading, so
// every number is checked against the layout, and all text is made printable.
#pragma once

#include "job/layout.h"
#include "protocol/inspection.h"

namespace pmix_custom::cli {

struct StepReport {
    struct Task {
        std::string_view state = "unknown";
        std::optional<uint32_t> pid;
        std::optional<control::ProcessUse> process = {};
    };

    struct Node {
        std::string name;
        std::string_view state = "silent";  // or "running" or "finished"
        std::string_view transport;
        std::vector<LinkStatus> links;
        bool libpmix_is_stuck = false;
        bool is_held = false;
    };

    // In the order in which a rank may pass through them.
    static constexpr std::array<std::string_view, 7> task_states = {"launched", "connected", "finalized", "exited",
                                                                    "died",     "ended",     "unknown"};

    // "running", "sleeping" and so on.
    static std::string_view state_name(const control::ProcessUse& process);

    static Result<StepReport> make(StepId id, const StepStatus& status);

    RankSet ranks_in(std::string_view state) const;

    // "ranks 2-3 on n2"
    std::string describe(const RankSet& ranks) const;

    // The process that is unlike the others, by the holds or else by the stacks, and the command that attaches gdb to
    // it.
    struct Odd {
        Rank rank = 0;
        uint32_t pid = 0;
        std::string gdb_command;
    };
    std::optional<Odd> odd_one() const;

    StepId id;
    Layout layout;
    std::vector<Task> tasks;  // by rank
    std::vector<Node> nodes;
    std::vector<OpenWait> waits;
    std::optional<ProcessId> parent;
    std::optional<StackPicture> stacks;
    std::vector<Crowding> crowdings = {};
    Holds holds = {};
    bool of_launcher = false;  // the tasks are daemons of mpirun or Hydra
};

}  // namespace pmix_custom::cli
