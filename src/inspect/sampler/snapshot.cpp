#include "inspect/sampler/snapshot.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstring>
#include <memory>
#include <thread>

#include "base/text.h"
#include "inspect/rights.h"
#include "linux/process_state.h"

namespace pmix_custom::sampler {
namespace {

constexpr uint32_t copied_stack_bytes = 16384;

Result<Fd> open_event(perf_event_attr wanted, pid_t thread) {
    wanted.size = sizeof wanted;
    wanted.exclude_kernel = wanted.exclude_hv = 1;
    Fd event(static_cast<int>(syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC)));
    if (!event) return perf_refusal();
    return event;
}

// Has the kernel copy a thread's registers and stack when a timer next interrupts it in user mode.
class PerfSample {
public:
    static Result<std::unique_ptr<PerfSample>> request(pid_t thread) {
        perf_event_attr wanted{};
        wanted.type = PERF_TYPE_SOFTWARE;
        wanted.config = PERF_COUNT_SW_TASK_CLOCK;
        wanted.sample_period = Duration(200us).count();
        wanted.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        for (const machine::Register one : machine::registers) wanted.sample_regs_user |= uint64_t{1} << one.in_perf;
        wanted.sample_stack_user = copied_stack_bytes;
        const Result<Fd> event = open_event(wanted, thread);
        if (!event) return failure_of(event);
        // A page for the kernel's own use, and a ring with room for one sample. The mapping keeps the event alive.
        const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
        const size_t size = page + std::max(page, size_t{2} * copied_stack_bytes);
        void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, event->get(), 0);
        if (mapping == MAP_FAILED) return perf_refusal();
        return std::make_unique<PerfSample>(static_cast<perf_event_mmap_page*>(mapping), size);
    }

    PerfSample(perf_event_mmap_page* mapping, size_t size) : mapping_(mapping), size_(size) {}
    ~PerfSample() { munmap(mapping_, size_); }
    PerfSample(const PerfSample&) = delete;
    PerfSample& operator=(const PerfSample&) = delete;

    // We never free any of the ring, so its records neither wrap nor change.
    std::optional<Snapshot> result() const {
        const char* ring = reinterpret_cast<const char*>(mapping_) + mapping_->data_offset;
        const uint64_t filled = __atomic_load_n(&mapping_->data_head, __ATOMIC_ACQUIRE);
        for (uint64_t at = 0; at < filled;) {
            perf_event_header header{};
            std::memcpy(&header, ring + at, sizeof header);
            if (header.type == PERF_RECORD_SAMPLE)
                return parse({ring + at + sizeof header, header.size - sizeof header});
            at += header.size;
        }
        return std::nullopt;
    }

private:
    // The ABI, the registers, the stack's room, the stack, and how much of it is valid.
    static std::optional<Snapshot> parse(std::string_view record) {
        const auto next_word = [&] {
            uint64_t word = 0;
            record.remove_prefix(record.copy(reinterpret_cast<char*>(&word), sizeof word));
            return word;
        };
        if (next_word() != PERF_SAMPLE_REGS_ABI_64) return std::nullopt;
        Snapshot snapshot{true, {}, {}};
        for (const machine::Register one : machine::registers) snapshot.registers[one.in_dwarf] = next_word();
        const uint64_t room = next_word();
        snapshot.stack = record.substr(0, room);
        record.remove_prefix(snapshot.stack.size());
        snapshot.stack.resize(std::min<uint64_t>(next_word(), room));
        return snapshot;
    }

    perf_event_mmap_page* mapping_;
    size_t size_;
};

// The file says "running", or else ends with the stack pointer and the program counter.
Result<std::optional<Snapshot>> snapshot_if_asleep(const std::string& syscall_file, const Memory& memory) {
    const auto before = read_file(syscall_file, 4096);
    if (!before) return failure_of(before);
    const auto words = split(*before, " \n");
    if (words.size() < 3) return std::nullopt;
    const auto number = [&](size_t from_end) {
        return std::strtoull(words[words.size() - from_end].data(), nullptr, 16);
    };
    Snapshot snapshot{false,
                      {{machine::stack_pointer, number(2)}, {machine::program_counter, number(1)}},
                      memory.read(number(2), copied_stack_bytes)};
    // If the thread has moved on meanwhile, the copy may be of two different stacks.
    if (read_file(syscall_file, 4096).value_or("") != *before) return std::nullopt;
    return snapshot;
}

std::string why_not(pid_t pid, const std::optional<std::string>& kernels_setting, const Error& error) {
    if (has_privileges(pid)) return "it has privileges that the sampler lacks, as in root's own job";
    return kernels_setting.value_or("the kernel says: " + error.message.substr(error.message.rfind(':') + 1));
}

}  // namespace

Result<Snapshot> take_snapshot(pid_t pid, pid_t thread, const Memory& memory, Duration patience) {
    const std::string syscall_file = fmt::format("/proc/{}/task/{}/syscall", pid, thread);
    const TimePoint due = from_now(patience);
    Result<std::unique_ptr<PerfSample>> sample;
    for (Duration pause = 200us;; std::this_thread::sleep_for(pause)) {
        auto asleep = snapshot_if_asleep(syscall_file, memory);
        if (asleep && *asleep) return std::move(**asleep);
        const char state = process_state::usage_of(thread).value_or(process_state::Usage{'Z'}).state;
        if (state == 'Z') return fail(Errc::not_found, "it has just ended");
        if (!asleep && state != 'R') return fail("sleeping, and {}", why_not(pid, yama_limit(), asleep.error()));

        if (sample && !*sample) sample = PerfSample::request(thread);
        if (auto taken = sample ? (*sample)->result() : std::nullopt) return std::move(*taken);
        // The kernel takes the sample whenever the thread gets a CPU, so we need not look often.
        if (sample) pause = std::min<Duration>(2 * pause, 20ms);
        // Without perf events we wait all the same, since a thread that polls may take short naps.
        if (from_now(0s) < due) continue;
        if (!sample) return fail("running, and {}", why_not(pid, sample.error().message, sample.error()));
        return fail("running in the kernel, or waiting for a CPU");
    }
}

Result<> try_sampling() {
    return PerfSample::request(getpid()).map([](const auto&) {});
}

Result<Breakpoint> Breakpoint::set(pid_t thread, uint64_t address) {
    perf_event_attr wanted{};
    wanted.type = PERF_TYPE_BREAKPOINT;
    wanted.bp_type = HW_BREAKPOINT_X;
    wanted.bp_addr = address;
    wanted.bp_len = machine::breakpoint_bytes;
    wanted.sample_period = 1;
    wanted.disabled = 1;
    Result<Fd> event = open_event(wanted, thread);
    if (!event) return failure_of(event);
    if (ioctl(event->get(), PERF_EVENT_IOC_REFRESH, 1) != 0) return perf_refusal();
    return Breakpoint(std::move(*event));
}

Result<> Breakpoint::try_out() {
    void (*volatile const nothing)() = [] {};
    const auto breakpoint = set(getpid(), reinterpret_cast<uint64_t>(nothing));
    if (!breakpoint) return failure_of(breakpoint);
    nothing();
    if (!breakpoint->was_passed()) return fail("a hardware breakpoint counts nothing on this machine");
    return {};
}

bool Breakpoint::was_passed() const {
    uint64_t passes = 0;
    return read(event_.get(), &passes, sizeof passes) != sizeof passes || passes > 0;
}

ThreadCounters ThreadCounters::of(pid_t pid, pid_t thread) {
    constexpr std::string_view state_label = "\nState:\t";
    const std::string directory = fmt::format("/proc/{}/task/{}/", pid, thread);
    const std::string status = read_file(directory + "status", 65536).value_or("");
    const size_t label = status.find(state_label);
    // The first figure of schedstat is in nanoseconds.
    return {label == std::string::npos ? '?' : status[label + state_label.size()],
            counter_in(status, "TracerPid:") != 0, counter_in(status, "voluntary_ctxt_switches:"),
            counter_in(status, "nonvoluntary_ctxt_switches:"),
            Duration(std::strtoll(read_head(directory + "schedstat", 64).c_str(), nullptr, 10))};
}

}  // namespace pmix_custom::sampler
