// pyxis gives every task of a node the PMI_* variables of the first, but leaves PMIX_RANK alone. The PMI server is not
// misled by that, but a library that reads PMI_RANK is. This puts it right, if the companion is listed after pyxis.

// It declares the hooks without a linkage.
extern "C" {
#include <slurm/spank.h>
}

#include <array>

#include "job/environment.h"

extern "C" [[gnu::visibility("default")]] int slurm_spank_task_init(spank_t spank, int /*argc*/, char** /*argv*/) {
    std::array<char, 4096> ours{};
    std::array<char, 16> rank{};
    if (spank_getenv(spank, pmix_custom::list_of_ours, ours.data(), ours.size()) != ESPANK_SUCCESS ||
        spank_getenv(spank, "PMIX_RANK", rank.data(), rank.size()) != ESPANK_SUCCESS) {
        return 0;
    }
    for (const char* name : {"PMI_RANK", "PMI_ID"}) {
        if (std::string_view(ours.data()).find(name) != std::string_view::npos)
            spank_setenv(spank, name, rank.data(), 1);
    }
    return 0;
}
