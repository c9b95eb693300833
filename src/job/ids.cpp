#include "job/ids.h"

#include <fmt/format.h>

#include "base/text.h"

namespace pmix_custom {

std::string to_string(StepId id) {
    return fmt::format("{}.{}", id.job, id.step);
}

// Open MPI 5 names its shared memory by a 16-bit hash of what precedes '@' and by the number after it, so that number
// has to tell the steps of a job apart. The number starts at 1, since a launcher's daemons are 0. A ':' would split a
// port name.
std::string namespace_of(StepId id) {
    return fmt::format("slurm.pmix.{}@{}", id.job, uint64_t{id.step} + 1);
}

std::optional<StepId> step_of_namespace(std::string_view name) {
    const auto parts = split(name, ".@");
    if (parts.size() != 4) return std::nullopt;
    const auto job = parse_number<uint32_t>(parts[2]);
    const auto number = parse_number<uint32_t>(parts[3]);
    if (!job || !number) return std::nullopt;
    const StepId id{*job, *number - 1};
    return namespace_of(id) == name ? std::optional(id) : std::nullopt;
}

}  // namespace pmix_custom
