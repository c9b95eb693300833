// The standard fixes its engines' output but not its distributions', and a seed must mean the same everywhere.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "base/time.h"

namespace pmix_custom::sim {

class Random {
public:
    explicit Random(uint64_t seed) : engine_(seed) {}

    uint32_t below(uint64_t limit) { return static_cast<uint32_t>(engine_() % limit); }
    uint32_t between(uint32_t lowest, uint32_t highest) { return lowest + below(uint64_t{highest} - lowest + 1); }
    bool percent(uint32_t chance) { return below(100) < chance; }
    Duration up_to(Duration longest) { return Duration(engine_() % (longest.count() + 1)); }

    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

private:
    std::mt19937_64 engine_;
};

}  // namespace pmix_custom::sim
