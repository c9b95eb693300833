// Who takes part in one PMI job, which MPI calls a world.
#pragma once

#include <cstdint>

namespace pmix_custom::pmi {

enum class Members : uint8_t {
    whole_step,
    one_program,  // as rank 0 of 1
};

}  // namespace pmix_custom::pmi
