// Slurm's entry points. slurmctld and slurmd load the plugin only to learn its settings.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <exception>
#include <string_view>

#include "plugins/companion.h"
#include "site_config.h"
#include "slurm_support.h"
#include "srun_step.h"
#include "stepd_step.h"

using namespace pmix_custom;

namespace {

KeyValues mpi_conf;

// The pointer owns nothing, so that a task which calls exit() before exec does not end the agent. Only fini() does.
StepdStep* stepd_step = nullptr;
// slurmstepd loads no MPI plugin for salloc's shell, so nobody would take a ticket out of its environment.
char unserved_step = 0;

// No exception may reach Slurm.
template <class T, class Body>
T guarded(T on_failure, Body body) noexcept {
    try {
        return body();
    } catch (const std::exception& error) {
        slurm_error("pmix_custom: %s", error.what());
        return on_failure;
    }
}

void task_reaped(uint32_t local_rank, int wait_status) noexcept {
    guarded(false, [&] {
        if (stepd_step != nullptr) stepd_step->task_reaped({local_rank, wait_status});
        return true;
    });
}

// False if the site has not listed the companion in plugstack.conf.
bool subscribe_to_exits() {
    void* library = dlopen(companion::library, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) return false;
    const auto subscribe = reinterpret_cast<companion::Subscribe>(dlsym(library, companion::subscribe_symbol));
    if (subscribe != nullptr) subscribe(task_reaped);
    const auto offer = reinterpret_cast<companion::Offer>(dlsym(library, companion::offer_symbol));
    if (offer != nullptr) offer(StepdStep::pmi_descriptor_if_cut_off);
    dlclose(library);
    return subscribe != nullptr;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

extern const char plugin_name[] = "PMIx and PMI plugin (pmix_custom " PACKAGE_VERSION ")";
extern const char plugin_type[] = "mpi/pmix_custom";
extern const uint32_t plugin_version = SLURM_VERSION_NUMBER;
extern const uint32_t plugin_id = 0x504d4358;  // "PMCX", far from Slurm's own

int init() {
    return guarded(SLURM_ERROR, [] {
        if (slurm::is_async_srun()) {
            static bool told = false;  // Slurm tries twice
            if (!std::exchange(told, true)) slurm::tell_user(SrunStep::async_refusal);
            return SLURM_ERROR;
        }
        // A step loads us on its main thread. A step manager, which has no tasks to serve, does so on another.
        if (stepd_step == nullptr && slurm::in_slurmstepd() && syscall(SYS_gettid) == getpid())
            stepd_step = new StepdStep;
        return SLURM_SUCCESS;
    });
}

void fini() {
    delete std::exchange(stepd_step, nullptr);
}

void* mpi_p_client_prelaunch(const slurm::StepInfo* step, char*** environment) {
    if (step->step_id.step_id == SLURM_INTERACTIVE_STEP) return &unserved_step;
    return guarded<void*>(nullptr, [&] {
        const auto entered = SrunStep::enter(*step, environment);
        if (!entered) slurm::tell_user(entered.error().message);
        return entered.value_or(nullptr);
    });
}

int mpi_p_client_fini(void* state) {
    return guarded(1, [&] {
        return state == nullptr || state == &unserved_step ? 0 : SrunStep::leave(static_cast<SrunStep*>(state));
    });
}

int mpi_p_slurmstepd_prefork(const void* /*step*/, char*** environment) {
    return guarded(SLURM_ERROR, [&] {
        if (stepd_step == nullptr) return SLURM_ERROR;
        stepd_step->prefork(mpi_conf, subscribe_to_exits(), environment);
        return SLURM_SUCCESS;
    });
}

int mpi_p_slurmstepd_task(const slurm::TaskInfo* task, char*** environment) {
    return guarded(SLURM_ERROR, [&] {
        if (stepd_step != nullptr && stepd_step->prepare_task(*task, environment)) return SLURM_SUCCESS;
        errno = ECANCELED;  // Slurm prints it
        return SLURM_ERROR;
    });
}

void mpi_p_conf_options(slurm::Option** options, int* count) {
    guarded(false, [&] {
        site_config::declare(options, count);
        return true;
    });
}

void mpi_p_conf_set(const slurm::OptionTable* table) {
    guarded(false, [&] {
        mpi_conf = site_config::from_table(table);
        return true;
    });
}

slurm::OptionTable* mpi_p_conf_get() {
    return guarded<slurm::OptionTable*>(nullptr, [] { return site_config::to_table(mpi_conf); });
}

void* mpi_p_conf_get_printable() {
    return guarded<void*>(nullptr, [] { return site_config::to_list(mpi_conf); });
}
}
#pragma GCC visibility pop
