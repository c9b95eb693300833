// Mends a task's PMI variables after a SPANK plugin that is listed earlier has put the task into a container.

// Slurm's header declares the hooks without a linkage.
extern "C" {
#include <slurm/spank.h>
}

#include <array>
#include <cstdio>

#include "../companion.h"
#include "job/environment.h"

namespace {

pmix_custom::companion::PmiSource pmi_source = nullptr;

// pyxis gives every task of a node the PMI_* variables of the first, but leaves PMIX_RANK alone. The PMI server is not
// misled by that, but a library that reads PMI_RANK is.
void restore_rank(spank_t spank, std::string_view ours) {
    std::array<char, 16> rank{};
    if (spank_getenv(spank, "PMIX_RANK", rank.data(), rank.size()) != ESPANK_SUCCESS) return;
    for (const char* name : {"PMI_RANK", "PMI_ID"}) {
        if (ours.find(name) != std::string_view::npos) spank_setenv(spank, name, rank.data(), 1);
    }
}

void replace_unreachable_port(spank_t spank) {
    const int descriptor = pmi_source == nullptr ? -1 : pmi_source();
    if (descriptor < 0) return;
    std::array<char, 16> number{};
    std::snprintf(number.data(), number.size(), "%d", descriptor);
    spank_setenv(spank, "PMI_FD", number.data(), 1);
    for (const char* name : {"PMI_PORT", "PMI_ID"}) spank_unsetenv(spank, name);
}

}  // namespace

extern "C" {

[[gnu::visibility("default")]] void pmix_custom_on_task_init_v1(pmix_custom::companion::PmiSource source) {
    pmi_source = source;
}

[[gnu::visibility("default")]] int slurm_spank_task_init(spank_t spank, int /*argc*/, char** /*argv*/) {
    std::array<char, 4096> ours{};
    if (spank_getenv(spank, pmix_custom::list_of_ours, ours.data(), ours.size()) != ESPANK_SUCCESS) return 0;
    restore_rank(spank, ours.data());
    replace_unreachable_port(spank);
    return 0;
}
}
