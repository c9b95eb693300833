// An RDMA device pins the memory that it uses. Short of it, UCX tries again for ever and libfabric fails in mid-step.
#pragma once

#include <sys/resource.h>

#include "base/result.h"

namespace pmix_custom::fabric {

// The agent has lifted the limit while it was root, so this fails only where root may not, as in a container.
inline Result<> check_locked_memory() {
    constexpr rlim_t needed = rlim_t{64} << 20U;
    rlimit limit{};
    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= needed) return {};
    return fail(
        "slurmd's limit on locked memory is {} KiB, and RDMA needs {} MiB. Ask the administrator to start it with "
        "LimitMEMLOCK=infinity",
        limit.rlim_cur >> 10U, needed >> 20U);
}

}  // namespace pmix_custom::fabric
