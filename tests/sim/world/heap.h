// Counts allocations, so that a leak fails its seed.
#pragma once

#include <cstddef>

namespace pmix_custom::sim {

// What operator new has handed out and not got back. A program that calls these gets a counting operator new.
size_t live_allocations();
size_t live_bytes();
// All that it has ever handed out.
size_t allocated_bytes();

}  // namespace pmix_custom::sim
