#include "agent/root/memory_limit.h"

#include <sys/resource.h>

#include "base/files.h"
#include "base/text.h"

namespace pmix_custom {

// A fence is held by us, by libpmix's store and by its reply to the clients.
void limit_memory_for(const Settings& settings, uint32_t tasks) {
    const rlim_t bytes = (rlim_t{2} << 30U) + 4 * rlim_t{settings.max_fence_bytes} + 2048 * rlim_t{tasks};
    rlimit limit{};
    if (getrlimit(RLIMIT_DATA, &limit) != 0 || limit.rlim_max <= bytes) return;
    limit = {bytes, bytes};
    setrlimit(RLIMIT_DATA, &limit);
}

// prlimit would need a capability that a slurmd in a container lacks.
uint32_t memory_limit_mib(pid_t agent) {
    const std::string limits = read_file(fmt::format("/proc/{}/limits", agent), 8192).value_or("");
    for (const std::string_view line : split(limits, "\n")) {
        if (line.starts_with("Max data size"))
            return static_cast<uint32_t>(parse_number<uint64_t>(split(line, " ").at(3)).value_or(0) >> 20U);
    }
    return 0;
}

}  // namespace pmix_custom
