#include "agent/memory_limit.h"

#include <sys/resource.h>

#include "base/fd.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

void lower_data_limit(rlim_t bytes) {
    rlimit limit{};
    if (getrlimit(RLIMIT_DATA, &limit) != 0 || limit.rlim_max <= bytes) return;
    limit = {bytes, bytes};
    setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace

// A fence is held by us, by libpmix's store and by its reply to the clients.
void limit_memory_for(const Settings& settings, uint32_t tasks) {
    lower_data_limit((rlim_t{2} << 30U) + 4 * rlim_t{settings.max_fence_bytes} + 2048 * rlim_t{tasks});
}

// The kernel ignores RLIMIT_RSS, but Slurm sets it, and the user can't raise it.
void limit_memory_like(pid_t task) {
    constexpr rlim_t stacks_and_libraries = rlim_t{256} << 20U;
    rlimit given{};
    if (prlimit(task, RLIMIT_RSS, nullptr, &given) != 0 || given.rlim_max > RLIM_INFINITY / 2) return;
    lower_data_limit(given.rlim_max + stacks_and_libraries);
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
