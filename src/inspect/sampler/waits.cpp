#include "inspect/sampler/waits.h"

#include <sys/syscall.h>

#include <algorithm>
#include <filesystem>

#include "base/text.h"

#ifdef HAVE_LIBDW
#include "inspect/sampler/symbols.h"
#include "inspect/sampler/unwinder.h"
#endif

namespace pmix_custom::sampler {
namespace {

// The names are exact, because a user's own libmpi_solver.so may compute.
bool only_waits(const StackFrame& frame) {
    constexpr auto libraries = std::to_array<std::string_view>(
        {"libmpi.so", "libopen_mpi.so", "libmpich.so", "liboshmem.so", "libsma.so", "libpmix.so", "libpmi.so",
         "libpmi2.so", "libgloo.so", "libnccl.so", "librccl.so", "libcuda.so", "libamdhip64.so"});
    return starts_with_any(frame.module, libraries) || frame.function.starts_with("PMPI_") ||
           (is_in_mpi(frame) && frame.function.starts_with("MPI_"));
}

std::string sleep_in(const std::vector<StackFrame>& frames) {
    const auto caller = std::ranges::find_if_not(frames, is_in_runtime);
    if (caller == frames.begin() || caller == frames.end()) return {};
    const auto name = [](const StackFrame& frame) {
        return frame.function.starts_with("0x") ? frame.module : frame.function;
    };
    return fmt::format("{}, called by {}", name(caller[-1]), name(*caller));
}

// Reading the link touches no file system.
std::string file_of(pid_t pid, uint64_t descriptor) {
    std::error_code hidden;
    const std::string target = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, descriptor), hidden);
    if (target.starts_with("pipe:")) return "a pipe";
    if (target.starts_with("socket:")) return "a socket";
    return target.starts_with('/') ? target : "a descriptor";
}

}  // namespace

Waiting Waiting::in(const std::vector<StackFrame>& frames) {
    Waiting waiting;
    waiting.runs_program = std::ranges::any_of(frames, &StackFrame::is_own);
    const auto entry = std::find_if(frames.rbegin(), frames.rend(), only_waits);
    if (entry == frames.rend()) return waiting;
    waiting.serves_library = std::all_of(frames.rbegin(), entry, is_in_runtime);
    if (waiting.serves_library) return waiting;
    // The library may have called the program back, as for a reduction of the user's own.
    const std::string& caller = entry[-1].module;
    const bool computes = std::any_of(entry, frames.rend(), [&](const StackFrame& frame) {
        return frame.module != entry->module && (frame.is_own || is_in_interpreter(frame) || frame.module == caller) &&
               !is_in_runtime(frame);
    });
    if (!computes) waiting.call = frames.rend() - entry - 1;
    return waiting;
}

#ifdef HAVE_LIBDW
struct WaitReader::State {
    bool has_breakpoints = Breakpoint::try_out().has_value();
    Symbols symbols{false};
    pid_t pid = 0;
    std::optional<Memory> memory;
    std::unique_ptr<Modules> modules;
    std::optional<Unwinder> unwinder;

    // The stack of a sleeper can end early, and the next try may find the thread running.
    CallChain chain_of(pid_t thread) {
        constexpr int tries = 3;
        CallChain chain;
        for (int left = tries; left > 0 && unwinder && !chain.is_whole; --left) {
            auto snapshot = take_snapshot(pid, thread, *memory, 1s);
            if (!snapshot) break;
            chain = unwinder->unwind(std::move(*snapshot));
        }
        return chain;
    }
};

void WaitReader::open(pid_t pid) {
    State& state = *state_;
    state.unwinder.reset();
    state.pid = pid;
    state.memory.emplace(pid);
    state.modules = Modules::of(pid, 0).value_or(nullptr);
    if (state.modules) state.unwinder.emplace(pid, *state.modules, *state.memory);
}

ThreadsWait WaitReader::read(pid_t thread) {
    State& state = *state_;
    const CallChain chain = state.chain_of(thread);
    RawStack stack;
    if (state.modules) state.symbols.name(*state.modules, chain.addresses, stack);
    ThreadsWait wait{{}, {}, sleep_in(stack.frames)};
    if (!chain.is_whole) return wait;
    const Waiting waiting = Waiting::in(stack.frames);
    wait.is_known = true;
    wait.serves_library = waiting.serves_library;
    wait.runs_program = waiting.runs_program;
    if (!waiting.call) return wait;

    const StackFrame& entry = stack.frames[*waiting.call];
    wait.call = entry.function.starts_with("0x") ? "one call of " + entry.module : name_of_call(entry.function);
    if (!state.has_breakpoints) return wait;
    // The call may have returned before the breakpoint was set, so a second look must find its caller on the stack.
    const uint64_t in_caller = chain.addresses[*waiting.call + 1];
    auto breakpoint = Breakpoint::set(thread, in_caller + 1);
    if (!breakpoint) return wait;
    const CallChain again = state.chain_of(thread);
    const bool is_inside =
        again.is_whole && std::count(again.addresses.begin() + 1, again.addresses.end(), in_caller) > 0;
    if (is_inside || breakpoint->was_passed()) wait.on_return = std::move(*breakpoint);
    return wait;
}
#else
struct WaitReader::State {};

void WaitReader::open(pid_t /*pid*/) {}

ThreadsWait WaitReader::read(pid_t /*thread*/) {
    return {};
}
#endif

WaitReader::WaitReader() : state_(std::make_unique<State>()) {}
WaitReader::~WaitReader() = default;

// The file has the call's number, and then its arguments in hexadecimal.
Sleep Sleep::of(pid_t pid, pid_t thread) {
    constexpr size_t max_path_bytes = 256;
    const std::string line = read_head(fmt::format("/proc/{}/task/{}/syscall", pid, thread), 256);
    const auto words = split(line, " ");
    if (words.size() < 7) return {};
    const auto argument = [&](size_t at) { return std::strtoull(words[at].data(), nullptr, 16); };
    const auto on_file = [&](const char* what) { return Sleep{Hold::Kind::file, what + file_of(pid, argument(1))}; };
    const auto on_path = [&](const char* what) {
        std::string path = Memory(pid).read(argument(2), max_path_bytes);
        path.resize(std::min(path.find('\0'), path.size()));
        return Sleep{Hold::Kind::file, what + (path.empty() ? file_of(pid, argument(1)) : path)};
    };
    switch (parse_number<long>(words[0]).value_or(-1)) {
        case SYS_read:
        case SYS_readv:
        case SYS_pread64:
        case SYS_preadv:
        case SYS_recvfrom:
        case SYS_recvmsg:
        case SYS_getdents64: {
            Sleep sleep = on_file("a read from ");
            sleep.awaits_relative = sleep.place == "a read from a pipe";
            if (sleep.place.find('/') == std::string::npos) sleep.kind = Hold::Kind::asleep;
            return sleep;
        }
        case SYS_write:
        case SYS_writev:
        case SYS_pwrite64:
        case SYS_pwritev:
        case SYS_sendto:
        case SYS_sendmsg:
            return on_file("a write to ");
        case SYS_fsync:
        case SYS_fdatasync:
            return on_file("a sync of ");
        case SYS_flock:
            return on_file("a wait for a lock on ");
        case SYS_openat:
            return on_path("an open of ");
        case SYS_newfstatat:
        case SYS_statx:
            return on_path("a stat of ");
        case SYS_nanosleep:
        case SYS_clock_nanosleep:
            return {Hold::Kind::timer};
        case SYS_wait4:
        case SYS_waitid:
            return {Hold::Kind::asleep, "a wait for a child", true};
        default:
            return {};
    }
}

}  // namespace pmix_custom::sampler
