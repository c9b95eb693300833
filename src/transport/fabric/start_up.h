// What UCX and libfabric both need while they start.
#pragma once

#include <sys/resource.h>

#include <cstdlib>
#include <map>
#include <optional>
#include <string>

#include "base/result.h"

namespace pmix_custom::fabric {

// An RDMA device pins the memory that it uses. Short of it, UCX tries again for ever and libfabric fails in mid-step.
// The keeper has lifted the limit, so this fails only where root may not, as in a container.
inline Result<> check_locked_memory() {
    constexpr rlim_t needed = rlim_t{64} << 20U;
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= needed) return {};
    return fail(
        "slurmd's limit on locked memory is {} KiB, and RDMA needs {} MiB. Ask the administrator to start it with "
        "LimitMEMLOCK=infinity",
        limit.rlim_cur >> 10U, needed >> 20U);
}

// Both libraries take some of their settings only from the environment. This object sets those variables for as long as
// it lives. No other thread may be using the environment.
class ScopedEnvironment {
public:
    ScopedEnvironment() = default;
    ScopedEnvironment(const ScopedEnvironment&) = delete;
    ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;

    ~ScopedEnvironment() {
        for (const auto& [name, value] : before_) {
            if (value) {
                setenv(name.c_str(), value->c_str(), 1);
            } else {
                unsetenv(name.c_str());
            }
        }
    }

    void set(const char* name, const std::string& value) {
        const char* before = getenv(name);
        before_.emplace(name, before == nullptr ? std::nullopt : std::optional<std::string>(before));
        setenv(name, value.c_str(), 1);
    }

    void set_default(const char* name, const std::string& value) {
        if (getenv(name) == nullptr) set(name, value);
    }

private:
    std::map<std::string, std::optional<std::string>> before_;
};

}  // namespace pmix_custom::fabric
