// pmix-custom-exec: what srun starts for each rank of a spawned step. The process then becomes that rank's program.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/process.h"
#include "base/text.h"
#include "base/wire.h"
#include "job/spawn.h"

namespace pmix_custom {
namespace {

// The step has all the job's GPUs on the node, since Slurm would hand an overlapping step those of its parent. Slurm
// lists them only after our hook has run.
void keep_own_gpus(const Invocation& invocation) {
    for (const char* variable :
         {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}) {
        const char* list = std::getenv(variable);
        const auto all = split(list == nullptr ? "" : list, ",");
        const size_t slots = all.size() / invocation.gpus_per_task;
        if (slots == 0) continue;
        const auto own =
            std::span(all).subspan(invocation.slot % slots * invocation.gpus_per_task, invocation.gpus_per_task);
        setenv(variable, join(std::vector<std::string>(own.begin(), own.end()), ",").c_str(), 1);
    }
}

// Returns only if it fails.
Error become_program() {
    const char* text = std::getenv(Invocation::variable);
    const auto invocation = wire::from_text<Invocation>(text == nullptr ? "" : text);
    if (!invocation) return {Errc::malformed, "it is only for steps that an MPI program spawns"};
    unsetenv(Invocation::variable);
    if (invocation->gpus_per_task > 0) keep_own_gpus(*invocation);

    if (chdir(invocation->directory.c_str()) != 0) return fail_errno(printable(invocation->directory)).value();
    execv(invocation->file.c_str(), CStrings(invocation->argv).get());
    return fail_errno(printable(invocation->file)).value();
}

}  // namespace
}  // namespace pmix_custom

int main() {
    try {
        std::fprintf(stderr, "pmix-custom-exec: %s\n", pmix_custom::become_program().message.c_str());
    } catch (const std::exception& error) {
        std::fprintf(stderr, "pmix-custom-exec: %s\n", error.what());
    }
    return 127;
}
