// srun's need for open files.
#pragma once

#include <cstdint>

#include "base/result.h"

namespace pmix_custom {

// Raises the limit as far as it goes, and fails if that is too few for a step of so many nodes.
Result<> ensure_descriptors(uint32_t nodes);

}  // namespace pmix_custom
