// A step of thousands of nodes that runs to a bad end: the real coordinator and links, with agents that follow a
// script.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/time.h"

namespace pmix_custom::sim {

// With `status`, the step is healthy, and is looked at once while its ranks wait in a fence.
enum class Ending : uint8_t { crash, abort, cancel, lost_node, tolerant_cancel, status };

inline constexpr std::array<std::pair<Ending, std::string_view>, 6> endings{{
    {Ending::crash, "a crash"},
    {Ending::abort, "an abort"},
    {Ending::cancel, "a cancel"},
    {Ending::lost_node, "a lost node"},
    {Ending::tolerant_cancel, "a cancel under fault tolerance"},
    {Ending::status, "status"},
}};

// What the coordinator has spent, from the event to srun's end.
struct Effort {
    uint64_t looks = 0;  // at a node or a rank
    uint64_t allocated_bytes = 0;
    uint64_t sent_bytes = 0;
    uint64_t messages = 0;  // that the agents got
    Duration cpu_time{};
};

// Each node has 128 ranks. Throws if the step does not end as it should.
Effort play_huge_step(Ending ending, uint32_t nodes);

}  // namespace pmix_custom::sim
