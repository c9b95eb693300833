#include "job/environment.h"

#include "base/fd.h"
#include "base/process.h"
#include "base/text.h"

namespace pmix_custom {

Environment environment_of(const char* const* entries) {
    return environment_of(entries, [](std::string_view) { return true; });
}

Environment environment_of(const char* const* entries, const std::function<bool(std::string_view name)>& is_wanted) {
    Environment environment;
    for (; entries != nullptr && *entries != nullptr; ++entries) {
        const std::string_view entry = *entries;
        const std::string_view name = entry.substr(0, entry.find('='));
        if (name.size() < entry.size() && is_wanted(name)) environment.emplace(name, entry.substr(name.size() + 1));
    }
    return environment;
}

std::vector<std::string> entries_of(const Environment& environment) {
    std::vector<std::string> entries;
    for (const auto& [name, value] : environment) entries.emplace_back(name).append("=").append(value);
    return entries;
}

Environment environment_of_process(pid_t pid) {
    const std::string all = read_file(fmt::format("/proc/{}/environ", pid), size_t{64} << 20U).value_or("");
    const auto entries = split(all, std::string_view("\0", 1));
    return environment_of(CStrings({entries.begin(), entries.end()}).get());
}

std::string value_of(const Environment& environment, const std::string& name) {
    const auto found = environment.find(name);
    return found == environment.end() ? std::string() : found->second;
}

}  // namespace pmix_custom
