// The numbers and names of ranks, nodes, steps and processes.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

namespace pmix_custom {

using Rank = uint32_t;
using NodeId = uint32_t;                                 // a node's position in the step's layout
using Environment = std::map<std::string, std::string>;  // a process's variables
using KeyValues = std::map<std::string, std::string>;    // the contents of mpi.conf or slurm.conf

inline constexpr uint32_t max_ranks = 1U << 24U;
inline constexpr uint32_t max_nodes = 1U << 16U;  // Slurm's own limit

// All components of a heterogeneous step share the leader's job id and one step id.
struct StepId {
    uint32_t job = 0;
    uint32_t step = 0;

    auto operator<=>(const StepId&) const = default;
    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.job, m.step); }
};

struct ProcessId {
    StepId step;
    Rank rank = 0;

    auto operator<=>(const ProcessId&) const = default;
    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.step, m.rank); }
};

std::string to_string(StepId id);

// The PMIx namespace of a step, and back.
std::string namespace_of(StepId id);
std::optional<StepId> step_of_namespace(std::string_view name);

}  // namespace pmix_custom
