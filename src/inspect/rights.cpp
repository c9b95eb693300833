#include "inspect/rights.h"

#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

int kernel_setting(const std::string& name) {
    return parse_number<int>(trim(read_file("/proc/sys/kernel/" + name, 64).value_or(""))).value_or(0);
}

}  // namespace

std::optional<std::string> yama_limit() {
    const int scope = kernel_setting("yama/ptrace_scope");
    if (scope == 0) return std::nullopt;
    return fmt::format(
        "kernel.yama.ptrace_scope={} lets us read {}", scope,
        scope == 1 ? "a sleeping program only if srun starts it, or a script does with exec" : "no sleeping program");
}

// Only the kernels of Debian and Ubuntu know a level above 2, and they refuse with EACCES.
Failure perf_refusal() {
    const bool is_denied = errno == EACCES;
    const std::string reason = errno_text();
    const int level = kernel_setting("perf_event_paranoid");
    if (!is_denied || level <= 2) return fail("the kernel refuses a perf event ({})", reason);
    return fail("kernel.perf_event_paranoid={} lets us sample no running program (2 would)", level);
}

bool has_privileges(pid_t pid) {
    const auto proc = [](const std::string& file) { return read_file("/proc/" + file, 65536).value_or(""); };
    const std::string status = proc(fmt::format("{}/status", pid));
    return !status.empty() && status.find("\nCapPrm:\t0000000000000000\n") == std::string::npos &&
           proc(fmt::format("{}/uid_map", pid)) == proc("self/uid_map");
}

}  // namespace pmix_custom
