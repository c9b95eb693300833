#include "inspect/sampler/watch.h"

#include <malloc.h>

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "base/text.h"
#include "inspect/sampler/snapshot.h"
#include "inspect/sampler/traffic.h"
#include "inspect/sampler/waits.h"
#include "linux/process_state.h"
#include "protocol/timing.h"

namespace pmix_custom::sampler {
namespace {

using Verdict = Stillness::Verdict;
// Why the watch ends. Nothing if it goes on.
using Ending = std::optional<Stillness>;

std::string link_of(const std::string& path) {
    std::error_code hidden;
    return std::filesystem::read_symlink(path, hidden);
}

struct WatchedThread {
    pid_t id = 0;
    ThreadCounters counters;  // at the last check
    ThreadsWait wait = {};
    bool has_woken = false;  // since the watch began

    bool is_held() const { return !has_woken || wait.on_return; }
};

class WatchedProcess {
public:
    // The counters are read first, so that whatever a stack says is disproved by any later change.
    WatchedProcess(Target target, WaitReader& reader)
        : target_(target),
          family_(process_state::family_of(target.pid)),
          thread_ids_(process_state::threads_of(target.pid)),
          is_stopped_(process_state::is_stopped(target.pid)),
          io_(read_io()),
          checked_at_(from_now(0s)) {
        for (const pid_t id : thread_ids_) threads_.push_back({id, ThreadCounters::of(pid(), id)});
        if (threads_.empty() || is_stopped_ || is_traced()) return;
        sleep_ = Sleep::of(pid(), pid());
        reader.open(pid());
        for (WatchedThread& thread : threads_) thread.wait = reader.read(thread.id);
    }

    pid_t pid() const { return target_.pid; }
    Rank rank() const { return target_.rank; }
    const std::vector<pid_t>& family() const { return family_; }

    // A debugger, a signal that stops or continues, and the end of a process all change the counters, so they come
    // first.
    Ending check() {
        const Duration span = from_now(0s) - std::exchange(checked_at_, from_now(0s));
        std::vector<ThreadCounters> earlier;
        for (WatchedThread& thread : threads_)
            earlier.push_back(std::exchange(thread.counters, ThreadCounters::of(pid(), thread.id)));
        const std::string io = read_io();
        if (io.empty() || threads_.empty() || process_state::has_exited(pid()))
            return ending(Verdict::unknown, "has ended, or is hidden");
        if (is_traced()) return ending(Verdict::unknown, "is under a debugger");
        if (process_state::is_stopped(pid()) != is_stopped_)
            return ending(Verdict::unknown, "was stopped or continued");

        for (const WatchedThread& thread : threads_) {
            if (thread.wait.on_return && thread.wait.on_return->was_passed())
                return ending(Verdict::moved, "has returned from " + thread.wait.call);
        }
        if (io != io_) return ending(Verdict::moved, "has read or written");
        if (process_state::threads_of(pid()) != thread_ids_ || process_state::family_of(pid()) != family_)
            return ending(Verdict::unknown, "has other threads or children than before");
        for (size_t at = 0; at < threads_.size(); ++at) {
            if (Ending found = check_thread(threads_[at], earlier[at], span)) return found;
        }
        return std::nullopt;
    }

    // False for a process whose main thread wakes up now and then.
    bool is_held() const { return threads_.front().is_held(); }
    // Whether it is held by more than a wait for its own parent or child.
    bool is_held_up() const { return is_held() && (is_stopped_ || !sleep_.awaits_relative); }

    Ending obstacle() const {
        if (link_of(fmt::format("/proc/{}/ns/net", pid())) != link_of("/proc/self/ns/net"))
            return ending(Verdict::unknown, "has a network of its own, whose sockets we can't see");
        if (threads_.front().wait.call.empty() && link_of(fmt::format("/proc/{}/fd/0", pid())).starts_with("/dev/pts/"))
            return ending(Verdict::unknown, "may be waiting for its terminal");
        return std::nullopt;
    }

    // A call into MPI says more than the main thread's wait for the thread that made it.
    Hold hold() const {
        Hold hold{sleep_.kind, sleep_.place.empty() ? threads_.front().wait.sleep : sleep_.place};
        const auto caller = std::ranges::find_if(
            threads_, [](const WatchedThread& thread) { return !thread.wait.call.empty() && thread.is_held(); });
        const bool is_on_file = sleep_.kind == Hold::Kind::file && !threads_.front().has_woken;
        if (caller != threads_.end() && !is_on_file) hold = {Hold::Kind::call, caller->wait.call};
        if (is_stopped_) hold = {Hold::Kind::stopped};
        hold.ranks = RankSet::of({rank()});
        hold.pid = static_cast<uint32_t>(pid());
        return hold;
    }

    Stillness ending(Verdict verdict, std::string_view reason) const {
        return {verdict, fmt::format("process {} of rank {} {}", pid(), rank(), reason), static_cast<uint32_t>(pid())};
    }

private:
    std::string read_io() const { return read_head(fmt::format("/proc/{}/io", pid()), 512); }

    bool is_traced() const {
        return std::ranges::any_of(threads_, [](const WatchedThread& thread) { return thread.counters.is_traced; });
    }

    // The threads of libraries and of Python wake up on timers in any program, hung or not.
    Ending check_thread(WatchedThread& thread, const ThreadCounters& before, Duration span) const {
        const Duration most_for_waking = std::max<Duration>(span / 50, 10ms);
        const ThreadCounters& now = thread.counters;
        if (now == before && now.state != 'R') return std::nullopt;
        thread.has_woken = true;
        if (thread.wait.on_return || thread.wait.serves_library) return std::nullopt;
        if (now.cpu_time - before.cpu_time > most_for_waking) {
            const bool is_outside = thread.wait.call.empty() && thread.wait.is_known;
            return is_outside ? ending(Verdict::moved, "computes")
                              : ending(Verdict::unknown, "runs, without a breakpoint");
        }
        if (before.state == 'R' && now.state == 'R' && now.sleeps == before.sleeps && span >= timing::check_holds)
            return ending(Verdict::unknown, "waits for a CPU");
        if (thread.id != pid() && thread.wait.runs_program)
            return ending(Verdict::unknown, "has a thread that wakes up");
        return std::nullopt;
    }

    Target target_;
    std::vector<pid_t> family_;
    std::vector<pid_t> thread_ids_;
    bool is_stopped_;
    std::string io_;
    TimePoint checked_at_;
    std::vector<WatchedThread> threads_;  // the main one first
    Sleep sleep_;                         // of the main thread
};

class NodeWatch {
public:
    Ending begin(const std::vector<Target>& targets) {
        // Most looks are at a healthy job, and end within this time.
        constexpr Duration first_chance = 200ms;
        WaitReader reader;
        for (const Target& target : targets) {
            WatchedProcess& process = processes_.emplace_back(target, reader);
            if (processes_.size() == 1) std::this_thread::sleep_for(first_chance);
            if (Ending found = process.check()) return found;
            if (Ending found = process.obstacle()) return found;
            for (const uint64_t inode : process_state::sockets_of(target.pid)) sockets_.insert(inode);
            descendants_.insert(process.family().begin() + 1, process.family().end());
        }
        tcp_bytes_ = tcp_bytes(sockets_);
        rdma_bytes_ = rdma_bytes();
        began_ = from_now(0s);
        return std::nullopt;
    }

    Stillness check() {
        const Duration held_for = from_now(0s) - began_;
        // One rank's proof of movement says more than another's lack of proof.
        Ending unknown;
        for (WatchedProcess& process : processes_) {
            Ending found = process.check();
            if (found && found->verdict == Verdict::moved) return *found;
            if (!unknown) unknown = std::move(found);
        }
        if (unknown) return *unknown;
        if (Ending found = check_traffic()) return *found;
        if (Ending found = check_wakers()) return *found;

        std::map<Rank, size_t> programs;
        for (const WatchedProcess& process : processes_)
            programs[process.rank()] += descendants_.contains(process.pid()) ? 0 : 1;
        Stillness held{Verdict::held, {}, 0, static_cast<uint32_t>(held_for / 1ms)};
        for (const WatchedProcess& process : processes_) {
            const bool is_worker = descendants_.contains(process.pid());
            if (is_worker ? !process.is_held_up() : !process.is_held()) continue;
            Hold hold = process.hold();
            hold.of_workers = is_worker || programs[process.rank()] > 1;
            hold.seconds = static_cast<uint32_t>(whole_seconds(held_for));
            held.holds.add(std::move(hold));
        }
        return held;
    }

private:
    Ending check_traffic() {
        // A node's RDMA ports are never quite silent, since file systems and the fabric's manager use them too.
        constexpr uint64_t rdma_chatter_bytes = uint64_t{512} << 10U;
        const Result<uint64_t> now = tcp_bytes(sockets_);
        if (!now || !tcp_bytes_) return Stillness{Verdict::unknown, "the ranks' sockets can't be seen"};
        if (*now != *tcp_bytes_) return Stillness{Verdict::moved, "the ranks' sockets have carried data"};
        const uint64_t before = std::exchange(rdma_bytes_, rdma_bytes());
        if (rdma_bytes_ - before > rdma_chatter_bytes) return Stillness{Verdict::unknown, "the RDMA ports carry data"};
        return std::nullopt;
    }

    // A main thread that wakes up may be doing slow work. But a data loader, its workers and their like wake up all the
    // time to look after each other. So a family of processes is held if one of them is held up and the others only
    // wake.
    Ending check_wakers() const {
        std::set<pid_t> held_up;
        for (const WatchedProcess& process : processes_) {
            if (process.is_held_up()) held_up.insert(process.pid());
        }
        std::set<pid_t> excused;
        for (const WatchedProcess& process : processes_) {
            const std::vector<pid_t>& family = process.family();
            if (std::ranges::any_of(family, [&](pid_t member) { return held_up.contains(member); }))
                excused.insert(family.begin(), family.end());
        }
        for (const WatchedProcess& process : processes_) {
            if (!process.is_held() && !excused.contains(process.pid()))
                return process.ending(Verdict::unknown, "wakes up");
        }
        return std::nullopt;
    }

    std::vector<WatchedProcess> processes_;
    std::set<pid_t> descendants_;
    std::set<uint64_t> sockets_;
    Result<uint64_t> tcp_bytes_;
    uint64_t rdma_bytes_ = 0;
    TimePoint began_;
};

}  // namespace

void watch_all(const std::vector<Target>& targets, const std::function<void(const Stillness&)>& report) {
    NodeWatch watch;
    if (const Ending found = watch.begin(targets)) return report(*found);
    // The symbols have been freed, and the watch may last for days within the job's limit on memory.
    malloc_trim(0);
    for (Stillness outcome{Verdict::held}; outcome.verdict == Verdict::held; report(outcome)) {
        std::this_thread::sleep_for(timing::check_holds);
        outcome = watch.check();
    }
}

}  // namespace pmix_custom::sampler
