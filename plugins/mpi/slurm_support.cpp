#include "slurm_support.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "base/files.h"

namespace pmix_custom::slurm {

char* give(std::string_view text) {
    char* copy = allocate<char>(text.size() + 1);
    text.copy(copy, text.size());
    return copy;
}

std::string take(char* text) {
    std::string copy = text == nullptr ? "" : text;
    void* block = text;
    slurm_xfree(&block);
    return copy;
}

std::vector<Component> srun_components() {
    constexpr size_t max_bytes = size_t{64} << 20U;
    std::vector<std::string> arguments;
    const std::string all = read_file("/proc/self/cmdline", max_bytes).value_or("");
    for (size_t at = all.find('\0'); at != std::string::npos && at + 1 < all.size(); at = all.find('\0', at + 1)) {
        arguments.emplace_back(all.c_str() + at + 1);
    }
    SrunSyntax syntax;
    if (srun_options() != nullptr) {
        char* letters = nullptr;
        option* table = slurm_option_table_create(srun_options(), &letters);
        for (const option* one = table; one->name != nullptr; ++one)
            syntax.needs_a_value.emplace(one->name, one->has_arg == required_argument);
        slurm_option_table_destroy(table);
        syntax.letters = take(letters);
    }
    return components_of(arguments, syntax);
}

std::optional<std::string> srun_option(const char* name) {
    return srun_was_given(name) ? std::optional(take(slurm_option_get(srun_options(), name))) : std::nullopt;
}

// The program is known by the file that was executed, since slurmstepd overwrites its argv.
bool in_slurmstepd() {
    const auto* path = reinterpret_cast<const char*>(getauxval(AT_EXECFN));  // NOLINT(performance-no-int-to-ptr)
    return path != nullptr && std::string_view(path).find("/slurmstepd") != std::string_view::npos;
}

std::vector<std::string> expand_hostlist(const std::string& hostlist) {
    std::vector<std::string> names;
    auto* hosts = slurm_hostlist_create(hostlist.c_str());
    if (hosts == nullptr) return names;
    while (char* name = slurm_hostlist_shift(hosts)) {
        names.emplace_back(name);
        std::free(name);
    }
    slurm_hostlist_destroy(hosts);
    return names;
}

std::optional<PortRange> srun_port_range() {
    const uint16_t* range = slurm_conf.srun_port_range;
    if (range == nullptr || range[0] == 0) return std::nullopt;
    return PortRange{range[0], range[1]};
}

log::Level log_level() {
    constexpr int slurms_error_level = 2;
    return static_cast<log::Level>(
        std::clamp(get_log_level() - slurms_error_level, 0, static_cast<int>(log::Level::debug2)));
}

void write_to_log(log::Level level, std::string_view line) {
    const int length = static_cast<int>(line.size());
    switch (level) {
        case log::Level::error:
            return slurm_info("error: pmix_custom: %.*s", length, line.data());
        case log::Level::info:
            return slurm_info("pmix_custom: %.*s", length, line.data());
        case log::Level::verbose:
            return slurm_verbose("pmix_custom: %.*s", length, line.data());
        case log::Level::debug:
            return slurm_debug("pmix_custom: %.*s", length, line.data());
        case log::Level::debug2:
            return slurm_debug2("pmix_custom: %.*s", length, line.data());
    }
}

void write_record(const std::string& json) {
    slurm_info("pmix_custom_failure %s", json.c_str());
}

void tell_user(std::string_view message) {
    // The line is written in one call and without stdio, since it must not mix with the tasks' output, and may be
    // written between fork and exec.
    const std::string line = fmt::format("pmix_custom: {}\n", message);
    [[maybe_unused]] const ssize_t written = TEMP_FAILURE_RETRY(write(STDERR_FILENO, line.data(), line.size()));
}

}  // namespace pmix_custom::slurm
