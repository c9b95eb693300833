// Which seeds a test plays, and how to play one again.
#pragma once

#include <cstdlib>

#include "base/log.h"
#include "support/check.h"

namespace pmix_custom::sim {

inline uint64_t number_from(const char* variable, uint64_t otherwise) {
    const char* text = std::getenv(variable);
    return text == nullptr ? otherwise : MUST(parse_number<uint64_t>(text));
}

// The first, and how many.
inline std::pair<uint64_t, uint64_t> chosen_seeds() {
    return {number_from("SIM_FIRST_SEED", 1), number_from("SIM_SEEDS", 2000)};
}

inline void name_seed_on_failure(uint64_t seed) {
    test::set_context(fmt::format("replay with SIM_FIRST_SEED={} SIM_SEEDS=1", seed));
    if (number_from("SIM_LOG", 0) == 0) return;
    log::direct_to([](log::Level, std::string_view line) { fmt::print(stderr, "{}\n", line); }, log::Level::debug);
}

}  // namespace pmix_custom::sim
