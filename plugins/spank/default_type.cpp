#include "default_type.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "base/result.h"

namespace pmix_custom {
namespace {

uint32_t running_version(spank_t spank) {
    uint32_t version = 0;
    for (const spank_item_t item : {S_SLURM_VERSION_MAJOR, S_SLURM_VERSION_MINOR, S_SLURM_VERSION_MICRO}) {
        const char* part = "0";
        spank_get_item(spank, item, &part);
        version = version << 8U | static_cast<uint32_t>(std::strtoul(part, nullptr, 10));
    }
    return version;
}

// Slurm loads a SPANK plugin of another patch release, but no MPI plugin.
Result<> slurm_would_load_plugin(spank_t spank) {
    Dl_info companion{};
    if (dladdr(reinterpret_cast<void*>(&running_version), &companion) == 0) return fail("dladdr failed");
    const std::string path = std::filesystem::path(companion.dli_fname).replace_filename("mpi_pmix_custom.so");
    // The plugin stays open, since srun is about to load it.
    void* plugin = dlopen(path.c_str(), RTLD_LAZY);
    if (plugin == nullptr) return fail("{}", dlerror());
    const auto* built_for = static_cast<const uint32_t*>(dlsym(plugin, "plugin_version"));
    if (built_for == nullptr || *built_for != running_version(spank))
        return fail("{} was built for another Slurm", path);
    return {};
}

}  // namespace

void become_default(spank_t spank) noexcept {
    if (std::getenv("SLURM_MPI_TYPE") != nullptr) return;
    if (const Result<> usable = slurm_would_load_plugin(spank); usable) {
        setenv("SLURM_MPI_TYPE", "pmix_custom", 0);
    } else {
        slurm_info("pmix_custom: %s, so the default is slurm.conf's MpiDefault. Tell the administrator.",
                   usable.error().message.c_str());
    }
}

}  // namespace pmix_custom
