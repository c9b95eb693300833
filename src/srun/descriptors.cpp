#include "srun/descriptors.h"

#include <sys/resource.h>

namespace pmix_custom {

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
