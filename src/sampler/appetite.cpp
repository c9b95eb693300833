#include "sampler/appetite.h"

#include <sys/resource.h>
#include <unistd.h>

#include <new>

#include "base/fd.h"
#include "protocol/sampling.h"

namespace pmix_custom::sampler {

void limit_appetite(size_t bytes) {
    static_cast<void>(write_to("/proc/self/oom_score_adj", "1000"));
    const rlimit data{bytes, bytes};
    setrlimit(RLIMIT_DATA, &data);
    std::set_new_handler(exit_for_lack_of_memory);
}

void exit_for_lack_of_memory() {
    _exit(sampling::out_of_memory);
}

}  // namespace pmix_custom::sampler
