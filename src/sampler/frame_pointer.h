// /proc has no frame pointer for a sleeping thread, and on x86-64 the caller of a function that is built with one can't
// be found without it. It points at the function's frame record: the caller's own frame pointer, and the return
// address.
#pragma once

#include <functional>
#include <optional>

#include "sampler/memory.h"
#include "sampler/modules.h"

namespace pmix_custom::sampler {

inline constexpr unsigned x86_frame_pointer = 6;  // by DWARF's numbers

// For the function that is at `address`, and whose stack pointer is known. Earlier calls leave records behind that look
// as good as the true one. So a record counts only if it lies where the function's own code has put it, or if its
// caller calls this very function. And `leads_to_start` has to confirm that the whole stack unwinds from it.
std::optional<uint64_t> find_frame_pointer(const Modules& modules, const Memory& memory, uint64_t address,
                                           uint64_t stack_pointer, const std::function<bool(uint64_t)>& leads_to_start);

}  // namespace pmix_custom::sampler
