#include "job/environment.h"

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"

namespace pmix_custom {

Environment environment_of(const char* const* entries, const NameFilter& is_wanted) {
    Environment environment;
    for (; entries != nullptr && *entries != nullptr; ++entries) {
        const std::string_view entry = *entries;
        const std::string_view name = entry.substr(0, entry.find('='));
        if (name.size() < entry.size() && (!is_wanted || is_wanted(name)))
            environment.emplace(name, entry.substr(name.size() + 1));
    }
    return environment;
}

std::vector<std::string> entries_of(const Environment& environment) {
    std::vector<std::string> entries;
    for (const auto& [name, value] : environment) entries.emplace_back(name).append("=").append(value);
    return entries;
}

Environment environment_of_process(pid_t pid, const NameFilter& is_wanted) {
    const std::string all = read_file(fmt::format("/proc/{}/environ", pid), size_t{64} << 20U).value_or("");
    std::vector<const char*> entries;
    for (const std::string_view entry : split(all, std::string_view("\0", 1))) entries.push_back(entry.data());
    entries.push_back(nullptr);
    return environment_of(entries.data(), is_wanted);
}

std::string value_of(const Environment& environment, const std::string& name) {
    const auto found = environment.find(name);
    return found == environment.end() ? std::string() : found->second;
}

std::vector<std::string> inherited_from_us(const Environment& environment) {
    const auto list = environment.find(list_of_ours);
    if (list == environment.end()) return {};
    std::vector<std::string> names{list_of_ours};
    for (const std::string_view name : split(list->second, ",")) names.emplace_back(name);
    return names;
}

bool passes_to_libraries(std::string_view name) {
    constexpr auto exact = std::to_array<std::string_view>({
        "FI_PROVIDER",
        "FI_TCP_IFACE",
        "FI_VERBS_IFACE",
        "FI_VERBS_DEVICE_NAME",
        "FI_EFA_IFACE",
        "FI_CXI_DEVICE_NAME",
        "FI_CXI_DEFAULT_VNI",
        "FI_OPX_UUID",
        "FI_PSM2_UUID",
        "UCX_IB_GID_INDEX",
        "UCX_IB_PKEY",
        "UCX_IB_SL",
        "UCX_IB_TRAFFIC_CLASS",
        "UCX_IB_ADDR_TYPE",
        "UCX_IB_ROCE_LOCAL_SUBNET",
        "FI_PSM3_UUID",
    });
    return name.starts_with("SLINGSHOT_") || std::find(exact.begin(), exact.end(), name) != exact.end();
}

bool concerns_agent(std::string_view name) {
    return name.starts_with("SLURM_PMIX_") || name == "PMIX_DEBUG" || name == "OMPI_MCA_mpi_ft_enable" ||
           name == "UCX_NET_DEVICES" || name == "UCX_TLS" || passes_to_libraries(name);
}

}  // namespace pmix_custom
