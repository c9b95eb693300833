#include "srun/variable_warnings.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "job/environment.h"

namespace pmix_custom {
namespace {

bool is_known(std::string_view name) {
    // Ours that are no settings, and stock's that have no effect here.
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

}  // namespace pmix_custom
