#include "protocol/failure_record.h"

#include <fmt/format.h>

#include <array>

#include "base/text.h"

namespace pmix_custom {

std::string FailureRecord::to_json(StepId step, uint32_t uid) const {
    constexpr size_t most_ranges = 16;
    constexpr size_t longest_name = 64;
    // In the order of FailureKind, each with who seems to be at fault.
    constexpr auto kinds = std::to_array<std::pair<const char*, const char*>>({
        {"other", "unknown"},
        {"signal", "program"},
        {"exit", "program"},
        {"abort", "program"},
        {"missing", "program"},
        {"memory", "program"},
        {"node_memory", "node"},
        {"disk", "node"},
        {"timeout", "unknown"},
        {"start", "unknown"},
        {"agent", "node"},
        {"link", "node"},
    });
    const auto [name, fault] = kinds.at(static_cast<size_t>(kind) < kinds.size() ? static_cast<size_t>(kind) : 0);
    std::vector<std::string> ranges;
    for (const RankSet::Range& range : ranks.ranges()) {
        if (ranges.size() < most_ranges) ranges.push_back(fmt::format("[{},{}]", range.first, range.last));
    }
    const auto or_null = [](std::optional<int32_t> number) { return number ? std::to_string(*number) : "null"; };
    return fmt::format(
        R"({{"version":1,"job":{},"step":{},"uid":{},"node":{},"cause":"{}","fault":"{}","ranks":[{}],"signal":{},"code":{}}})",
        step.job, step.step, uid, node.empty() ? "null" : json_string(node.substr(0, longest_name)), name, fault,
        join(ranges, ","), or_null(signal), or_null(code));
}

}  // namespace pmix_custom
