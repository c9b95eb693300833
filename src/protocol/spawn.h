// A spawned step is an ordinary one, started by a second srun. This is what the two sruns say to each other.
#pragma once

#include <optional>
#include <vector>

#include "job/job_shape.h"
#include "job/program.h"
#include "protocol/message_type.h"

namespace pmix_custom {

// From the parent, in the new srun's environment.
struct SpawnOrder {
    static constexpr const char* variable = "SLURM_PMIX_CUSTOM_SPAWN";

    // It has to fit the ticket too, beside the layout.
    static constexpr size_t max_bytes = size_t{56} << 10U;

    ProcessId parent;
    uint32_t number = 0;  // among the parent step's spawns
    std::vector<Program> programs;
    JobShape shape = {};
    bool from_container = false;  // which the new ranks are not in

    std::vector<uint32_t> app_of_each_rank() const;
    static auto fields(auto& m) { return std::tie(m.parent, m.number, m.programs, m.shape, m.from_container); }
};

// From the child: once when its ranks have started, and once if it fails.
struct SpawnReport {
    static constexpr auto type = MessageType::spawn_report;
    uint32_t number = 0;
    std::optional<int32_t> failure_code;
    std::string untold = {};  // the cause, if the child took it for a cancellation and so has not told the user

    static auto fields(auto& m) { return std::tie(m.number, m.failure_code, m.untold); }
};

// From the parent: my step is ending, and so must yours. The user has been told why.
struct ParentEnding : Empty {
    static constexpr auto type = MessageType::parent_ending;
};

}  // namespace pmix_custom
