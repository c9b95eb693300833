// Reads a running process: its memory, and a thread's counters, registers and stack.
#pragma once

#include <fcntl.h>
#include <linux/audit.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/files.h"
#include "base/time.h"

// What the sampler has to know of the processor.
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
inline constexpr uint64_t breakpoint_bytes = 8;
#elif defined(__aarch64__)
inline constexpr uint32_t audit_arch = AUDIT_ARCH_AARCH64;
inline constexpr auto registers = std::to_array<Register>({{29, 29}, {30, 30}, {31, 31}, {32, 32}});  // fp, lr, sp, pc
inline constexpr unsigned stack_pointer = 31;
inline constexpr unsigned program_counter = 32;
inline constexpr uint64_t breakpoint_bytes = 4;
#else
inline constexpr uint32_t audit_arch = 0;
inline constexpr std::array<Register, 0> registers{};
inline constexpr unsigned stack_pointer = 0;
inline constexpr unsigned program_counter = 0;
inline constexpr uint64_t breakpoint_bytes = 0;
#endif

inline constexpr bool is_known = !registers.empty();

}  // namespace pmix_custom::sampler::machine

namespace pmix_custom::sampler {

// Another process's memory, read while it runs.
class Memory {
public:
    explicit Memory(pid_t pid) : file_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)) {}

    // Fewer bytes if the mapping ends there, and none if we may not read it.
    std::string read(uint64_t address, size_t size) const {
        std::string bytes(size, '\0');
        const ssize_t got = pread(file_.get(), bytes.data(), size, static_cast<off_t>(address));
        bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
        return bytes;
    }

private:
    Fd file_;
};

// A thread's registers and the top of its stack, taken without stopping it.
//
// Stopping a thread, as a debugger does, ends a blocked write or recv early and makes some calls fail with EINTR. No
// check beforehand can rule that out, since the thread may enter such a call at any moment. So none is ever stopped:
// /proc has the registers of one that sleeps, and a perf event samples one that runs.
struct Snapshot {
    bool is_running = false;
    // By DWARF's numbers. A sleeper has only its stack pointer and its program counter.
    std::map<unsigned, uint64_t> registers;
    std::string stack;  // from the stack pointer up. Outer frames lie beyond, and change rarely.
};

// The error says in the user's words what the thread is doing, and why that is all that we can see.
Result<Snapshot> take_snapshot(pid_t pid, pid_t thread, const Memory& memory, Duration patience);

// Whether the kernel would let this process sample a running thread.
Result<> try_sampling();

// Tells whether a thread has passed an address. The processor's debug registers do the counting, so the thread is
// neither stopped nor signalled. The first pass turns the breakpoint off, since each costs the thread an exception.
class Breakpoint {
public:
    static Result<Breakpoint> set(pid_t thread, uint64_t address);
    // Whether one that is passed is counted. A hypervisor may accept breakpoints and never raise them.
    static Result<> try_out();

    bool was_passed() const;

private:
    explicit Breakpoint(Fd event) : event_(std::move(event)) {}

    Fd event_;
};

struct ThreadCounters {
    char state = '?';  // as in proc(5)
    bool is_traced = false;
    uint64_t sleeps = 0;
    uint64_t preemptions = 0;
    Duration cpu_time{};

    static ThreadCounters of(pid_t pid, pid_t thread);
    bool operator==(const ThreadCounters&) const = default;
};

}  // namespace pmix_custom::sampler
