// What the sampler has to know of the processor.
#pragma once

#include <linux/audit.h>

#include <array>
#include <cstdint>

namespace pmix_custom::sampler::machine {

// One register, as perf events and as DWARF number it.
struct Register {
    unsigned in_perf = 0;
    unsigned in_dwarf = 0;
};

// `registers` are those that finding a caller can depend on, in perf's order. The two others are DWARF's numbers.
#if defined(__x86_64__)
inline constexpr uint32_t audit_arch = AUDIT_ARCH_X86_64;
// rbx, rbp, rsp and rip; and r10 and r13, by which GCC finds a frame while it realigns the stack.
inline constexpr auto registers = std::to_array<Register>({{1, 3}, {6, 6}, {7, 7}, {8, 16}, {18, 10}, {21, 13}});
inline constexpr unsigned stack_pointer = 7;
inline constexpr unsigned program_counter = 16;
#elif defined(__aarch64__)
inline constexpr uint32_t audit_arch = AUDIT_ARCH_AARCH64;
inline constexpr auto registers = std::to_array<Register>({{29, 29}, {30, 30}, {31, 31}, {32, 32}});  // fp, lr, sp, pc
inline constexpr unsigned stack_pointer = 31;
inline constexpr unsigned program_counter = 32;
#else
inline constexpr uint32_t audit_arch = 0;
inline constexpr std::array<Register, 0> registers{};
inline constexpr unsigned stack_pointer = 0;
inline constexpr unsigned program_counter = 0;
#endif

inline constexpr bool is_known = !registers.empty();

}  // namespace pmix_custom::sampler::machine
