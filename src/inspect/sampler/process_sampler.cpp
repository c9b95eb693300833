#include "inspect/sampler/process_sampler.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <new>
#include <thread>

#include "base/files.h"
#include "inspect/sampler/python.h"
#include "inspect/sampler/snapshot.h"
#include "inspect/sampler/trimming.h"
#include "linux/process_state.h"
#include "protocol/inspection.h"
#include "protocol/timing.h"

namespace pmix_custom::sampler {

void limit_appetite(size_t bytes) {
    static_cast<void>(write_to("/proc/self/oom_score_adj", "1000"));
    const rlimit data{bytes, bytes};
    setrlimit(RLIMIT_DATA, &data);
    std::set_new_handler(exit_for_lack_of_memory);
}

void exit_for_lack_of_memory() {
    _exit(sampling::out_of_memory);
}

}  // namespace pmix_custom::sampler

#ifdef HAVE_LIBDW
#include "inspect/sampler/symbols.h"
#include "inspect/sampler/unwinder.h"
#endif

namespace pmix_custom::sampler {
namespace {

struct SampledThread {
    pid_t id = 0;
    uint64_t stack_pointer = 0;
    RawStack stack;
};

#ifdef HAVE_LIBDW
class StackReader {
public:
    explicit StackReader(size_t memory_bytes) : max_unpacked_bytes_(memory_bytes / 2) {}

    // The main thread comes first.
    std::vector<SampledThread> threads_of(pid_t pid, TimePoint due) {
        constexpr size_t most_threads = 1024;
        constexpr Duration least_patience = 2ms;
        const Memory memory(pid);
        const auto modules = Modules::of(pid, max_unpacked_bytes_);
        std::optional<Unwinder> unwinder;
        if (modules) unwinder.emplace(pid, **modules, memory);

        std::vector<SampledThread> threads;
        std::vector<pid_t> ids = process_state::threads_of(pid);
        ids.resize(std::min(ids.size(), most_threads));
        for (const pid_t id : ids) {
            const Duration patience = std::max<Duration>((due - from_now(0s)) / 2, least_patience);
            auto snapshot = take_snapshot(pid, id, memory, patience);
            if (!snapshot && snapshot.error().code == Errc::not_found && id != pid) continue;
            SampledThread& thread = threads.emplace_back(SampledThread{id, 0, {{}, false, id == pid}});
            if (!snapshot || !modules) {
                thread.stack.note = (snapshot ? modules.error() : snapshot.error()).message;
                continue;
            }
            thread.stack_pointer = snapshot->registers.at(machine::stack_pointer);
            thread.stack.is_running = snapshot->is_running;
            const CallChain chain = unwinder->unwind(std::move(*snapshot));
            thread.stack.is_whole = chain.is_whole;
            symbols_.name(**modules, chain.addresses, thread.stack);
        }
        return threads;
    }

private:
    size_t max_unpacked_bytes_;
    Symbols symbols_;
};
#else
struct StackReader {
    explicit StackReader(size_t /*memory_bytes*/) {}
    static std::vector<SampledThread> threads_of(pid_t pid, TimePoint /*due*/) {
        return {{pid, 0, {.frames = {}, .note = "pmix_custom was built without elfutils"}}};
    }
};
#endif

char state_of(pid_t pid) {
    return process_state::usage_of(pid).value_or(process_state::Usage()).state;
}

// The processes that are in uninterruptible sleep, each with its count of sleeps so far.
using Sleepers = std::map<pid_t, uint64_t>;

Sleepers sleepers_among(const std::vector<Target>& targets) {
    Sleepers sleepers;
    for (const auto& [rank, pid] : targets) {
        if (state_of(pid) == 'D') sleepers[pid] = ThreadCounters::of(pid, pid).sleeps;
    }
    return sleepers;
}

// What a stack does not show by itself, or nothing. Any process is in a short uninterruptible sleep now and then, as
// while the kernel moves one of its pages, so only a sleep counts that has lasted since `earlier`.
std::string unusual_state_of(pid_t pid, const Sleepers& earlier) {
    const ThreadCounters now = ThreadCounters::of(pid, pid);
    if (now.is_traced) return "traced by a debugger";
    if (process_state::is_stopped(pid)) return "stopped";
    if (!earlier.contains(pid) || earlier.at(pid) != now.sleeps || state_of(pid) != 'D') return "";
    return "in uninterruptible sleep, at the kernel's " +
           read_file(fmt::format("/proc/{}/wchan", pid), 65536).value_or("?");
}

Result<PythonStacks> python_of(pid_t pid, const std::vector<SampledThread>& threads, size_t memory_bytes,
                               bool is_late) {
    constexpr size_t py_spys_bytes = size_t{32} << 20U;
    const auto runs_python = [](const SampledThread& one) {
        return std::ranges::any_of(one.stack.frames, is_in_interpreter);
    };
    if (std::ranges::none_of(threads, runs_python)) return PythonStacks("");
    if (memory_bytes < py_spys_bytes) return fail("in Python, and the job has too little memory to spare for py-spy");
    if (is_late) return fail("in Python, and its node had no time left for py-spy");
    return PythonStacks::of(pid);
}

}  // namespace

void sample_all(std::vector<Target> targets, size_t memory_bytes,
                const std::function<void(const StackGroup&)>& report) {
    const Sleepers sleepers = sleepers_among(targets);
    if (!sleepers.empty()) std::this_thread::sleep_for(timing::stuck_in_kernel);
    // A process that is stuck in the kernel can hold up whoever reads its memory, so those come last.
    std::stable_partition(targets.begin(), targets.end(),
                          [&](const Target& one) { return !sleepers.contains(one.pid); });
    const TimePoint soon = from_now(timing::sampling / 3 * 2);
    StackReader reader(memory_bytes);
    auto left = static_cast<long>(targets.size());
    for (const auto& [rank, pid] : targets) {
        // Waits for running threads get an equal share of the time.
        const TimePoint now = from_now(0s);
        const std::string command = process_state::name_of(pid);
        const std::string state = unusual_state_of(pid, sleepers);
        std::vector<SampledThread> threads =
            reader.threads_of(pid, now + std::min<Duration>((soon - now) / left--, 2s));
        if (threads.empty()) threads.push_back({pid, 0, {.frames = {}, .note = "it has just ended"}});
        const auto python = python_of(pid, threads, memory_bytes, now > soon);

        std::rotate(threads.begin(), threads.begin() + 1, threads.end());
        for (SampledThread& thread : threads) {
            const auto frames = python.map([&, main = pid](const PythonStacks& all) {
                return all.frames_of(thread.id, thread.id == main, thread.stack_pointer);
            });
            StackGroup group = trimmed(std::move(thread.stack), frames);
            if (group.is_main_thread && !state.empty())
                group.note = group.note.empty() ? state : state + ", and " + group.note;
            group.ranks = RankSet::of({rank});
            group.command = command;
            group.pid = static_cast<uint32_t>(pid);
            report(group);
        }
    }
}

}  // namespace pmix_custom::sampler
