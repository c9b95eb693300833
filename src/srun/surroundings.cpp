#include "srun/surroundings.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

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

bool is_known(std::string_view name) {
    // Our variables that are no settings, and stock's that have no effect here.
    constexpr auto others = std::to_array<std::string_view>({"SLURM_PMIX_CUSTOM_", "SLURM_PMIX_MAPPING_SERV",
                                                             "SLURM_PMIX_SRV_", "SLURM_PMIX_WANT_", "SLURM_PMIX_PP_",
                                                             "SLURM_PMIX_COLL_PERF_", "SLURM_PMIX_SERVER_TMPDIR"});
    const auto settings = setting_definitions();
    return name == "SLURM_PMIX_TRACE" || starts_with_any(name, others) ||
           std::any_of(settings.begin(), settings.end(), [&](const SettingDefinition& setting) {
               return std::count(setting.variables.begin(), setting.variables.end(), name) > 0;
           });
}

// An MCA value lists the components to use, or after a ^ those to leave out.
bool selects(std::string_view value, std::string_view component) {
    const auto names = split(value, "^, ");
    const bool listed = std::count(names.begin(), names.end(), component) > 0;
    return names.empty() || listed != trim(value).starts_with('^');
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

std::vector<std::string> variable_warnings(const Environment& job, const Settings& settings) {
    constexpr size_t most_names = 4;
    std::vector<std::string> warnings = settings.ignored;
    const size_t most_warnings = warnings.size() + most_names;
    for (const auto& [name, value] : job) {
        if (!name.starts_with("SLURM_PMIX_") || is_known(name) || warnings.size() == most_warnings) continue;
        warnings.push_back(
            fmt::format("{} is not a setting, and has no effect. mpi_pmix_custom(8) lists them.", printable(name, 80)));
    }
    const auto require = [&](const std::string& name, std::string_view component) {
        const std::string value = value_of(job, name);
        if (selects(value, component)) return;
        warnings.push_back(
            fmt::format("{}={} leaves out {}, so PMIx programs can't start in this step. Unset it, or add {}.", name,
                        printable(value, 80), component, component));
    };
    if (settings.munge_clients) require("PMIX_MCA_psec", "munge");
    require("PMIX_MCA_gds", "hash");
    return warnings;
}

// srun has one connection per node for stdio, and we add one.
Result<> ensure_descriptors(uint32_t nodes) {
    const rlim_t needed = 2 * rlim_t{nodes} + 64;
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return fail_errno("getrlimit");
    if (limit.rlim_max < needed) {
        return fail("srun needs {} open files for {} nodes, and its limit is {}. Raise it with ulimit -Hn", needed,
                    nodes, limit.rlim_max);
    }
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return {};
}

}  // namespace pmix_custom
