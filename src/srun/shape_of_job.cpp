#include "srun/shape_of_job.h"

#include <algorithm>

#include "base/text.h"
#include "job/environment.h"

namespace pmix_custom {
namespace {

std::vector<PerNode> list_in(const Environment& environment, const std::string& variable) {
    return parse_per_node(value_of(environment, variable)).value_or(std::vector<PerNode>());
}

uint32_t sum_of(const std::vector<PerNode>& list) {
    uint32_t sum = 0;
    for (const PerNode& run : list) sum += run.count * run.nodes;
    return sum;
}

// Adds up the entries that start with `prefix`, in a list such as "2", "tesla:1,volta:1" or "cpu=4,gres/gpu=1".
uint32_t count_in(std::string_view request, std::string_view prefix = "") {
    uint32_t count = 0;
    for (const std::string_view entry : split(request, ",")) {
        if (!entry.starts_with(prefix)) continue;
        count += parse_number<uint16_t>(entry.substr(entry.find_last_of(":=") + 1)).value_or(0);
    }
    return count;
}

// Newer releases of Slurm set only the second.
uint32_t gpus_per_task_in(const Environment& environment) {
    return std::max(count_in(value_of(environment, "SLURM_GPUS_PER_TASK")),
                    count_in(value_of(environment, "SLURM_TRES_PER_TASK"), "gres/gpu"));
}

// In a task, the counts are those of its step. salloc's interactive step has a reserved number, and keeps the job's.
bool has_counts_of_job(const Environment& environment, uint32_t job) {
    constexpr uint32_t first_reserved_step = 0xfffffff0;
    const auto step = parse_number<uint32_t>(value_of(environment, "SLURM_STEP_ID"));
    return parse_number<uint32_t>(value_of(environment, "SLURM_JOB_ID")) == job &&
           step.value_or(first_reserved_step) >= first_reserved_step;
}

uint32_t cpus_of_components(const Environment& environment) {
    uint32_t cpus = 0;
    for (const auto& [name, value] : environment) {
        if (name.starts_with("SLURM_JOB_CPUS_PER_NODE_HET_GROUP_")) cpus += sum_of(list_in(environment, name));
    }
    return cpus;
}

}  // namespace

std::optional<std::vector<PerNode>> parse_per_node(std::string_view list) {
    std::vector<PerNode> runs;
    uint64_t total = 0;
    for (const std::string_view entry : split(list, ",")) {
        const auto numbers = split(entry, "(x)");
        if (numbers.empty() || numbers.size() > 2) return std::nullopt;
        const auto count = parse_number<uint16_t>(numbers[0]);
        const auto nodes = numbers.size() == 2 ? parse_number<uint32_t>(numbers[1]) : 1;
        if (!count || !nodes) return std::nullopt;
        total += uint64_t{*count} * *nodes;
        if (total > INT32_MAX) return std::nullopt;
        runs.push_back({*count, *nodes});
    }
    return runs;
}

JobShape shape_of_job(const ShapeSources& sources) {
    JobShape shape;
    const uint32_t heterogeneous_cpus = cpus_of_components(sources.now);
    std::string cpus_per_task = value_of(sources.at_start, "SLURM_CPUS_PER_TASK");
    if (heterogeneous_cpus == 0 && has_counts_of_job(sources.at_start, sources.job)) {
        shape.slots = list_in(sources.at_start, "SLURM_TASKS_PER_NODE");
        shape.gpus_per_task = gpus_per_task_in(sources.at_start);
    }
    if (shape.slots.empty()) cpus_per_task = sources.cpus_per_task.value_or(cpus_per_task);
    shape.cpus_per_task = std::max(count_in(cpus_per_task), 1U);
    if (shape.slots.empty()) {
        shape.slots = list_in(sources.now, "SLURM_JOB_CPUS_PER_NODE");
        for (PerNode& run : shape.slots) run.count /= shape.cpus_per_task;
    }
    shape.universe = std::max(sum_of(shape.slots), heterogeneous_cpus);
    return shape;
}

}  // namespace pmix_custom
