// The --pmix-* options of srun, sbatch and salloc. Each sets its variable, which the MPI plugin reads in srun. All
// three pass every SLURM_* variable on, even under --export=NONE. So slurmstepd has only to recognise the options.

// Slurm's header declares the hooks without a linkage.
extern "C" {
#include <slurm/spank.h>
}

#include <array>
#include <cstdlib>
#include <exception>

#include "base/text.h"
#include "default_type.h"
#include "job/settings.h"
#include "outer_step.h"

namespace pmix_custom {
namespace {

struct SrunOption {
    const char* name;
    const char* argument;  // null for a switch
    const char* variable;
    const char* help;
};

constexpr auto srun_options = std::to_array<SrunOption>({
    {"pmix-transport", "NAME", "SLURM_PMIX_TRANSPORT", "Carry PMIx data between nodes over tcp, ucx, ofi or relay."},
    {"pmix-timeout", "SECONDS", "SLURM_PMIX_TIMEOUT",
     "Fail the step when a PMIx operation has waited this long (default: never)."},
    {"pmix-export", "NAMES", "SLURM_PMIX_EXPORT", "Give the tasks the variables of mpirun, torch or both."},
    {"pmix-stacks", nullptr, "SLURM_PMIX_STACKS",
     "Print where the ranks are if the step hangs, fails, or nears its time limit."},
    {"pmix-debug", nullptr, "SLURM_PMIX_DEBUG", "End with a summary of where start-up time went."},
    {"pmix-trace", "FILE", "SLURM_PMIX_TRACE", "Write a timeline of all nodes to FILE, in Chrome's trace format."},
});

Result<> set_variable(const SrunOption& option, const std::string& value) {
    // An empty variable counts as unset, which is not what was asked for.
    if (trim(value).empty()) return fail("it needs a value");
    if (const auto allowed = check_variable(option.variable, value)) {
        return fail("{} is not allowed: use {}", printable(value, 200), *allowed);
    }
    if (setenv(option.variable, value.c_str(), 1) != 0) return fail_errno(option.variable);
    return {};
}

int on_option(int index, const char* argument, int remote) noexcept {
    if (remote != 0) return 0;
    try {
        const SrunOption& option = srun_options.at(static_cast<size_t>(index));
        const Result<> set = set_variable(option, option.argument == nullptr || argument == nullptr ? "1" : argument);
        if (set) return 0;
        slurm_error("pmix_custom: --%s: %s", option.name, set.error().message.c_str());
    } catch (const std::exception& error) {
        slurm_error("pmix_custom: %s", error.what());
    }
    return -1;
}

}  // namespace
}  // namespace pmix_custom

#pragma GCC visibility push(default)
extern "C" {

// As SPANK_PLUGIN() has them, but in C++ a constant needs `extern` to be exported.
extern const char plugin_name[] = "pmix_custom";
extern const char plugin_type[] = "spank";
extern const unsigned plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned spank_plugin_version = 1;

[[gnu::visibility("default")]] int slurm_spank_init(spank_t spank, int argc, char** argv) {
    if (spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR) pmix_custom::clear_outer_step();
    for (int i = 0; i < argc && spank_context() == S_CTX_LOCAL; ++i) {
        if (std::string_view(argv[i]) == "default") {
            pmix_custom::become_default(spank);
        } else {
            slurm_info("pmix_custom: plugstack.conf gives us '%s', and the only argument is 'default'.", argv[i]);
        }
    }
    if (spank_context() == S_CTX_SLURMD || spank_context() == S_CTX_JOB_SCRIPT) return 0;
    int index = 0;
    for (const pmix_custom::SrunOption& ours : pmix_custom::srun_options) {
        // Slurm copies the texts.
        spank_option option{const_cast<char*>(ours.name),
                            const_cast<char*>(ours.argument),
                            const_cast<char*>(ours.help),
                            ours.argument == nullptr ? 0 : 1,
                            index++,
                            pmix_custom::on_option};
        if (spank_option_register(spank, &option) != ESPANK_SUCCESS) return -1;
    }
    return 0;
}
}
#pragma GCC visibility pop
