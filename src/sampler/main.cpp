// pmix-custom-sampler RANK:PID...: writes an encoded StackGroup for each task. The agent starts it, as the job's user.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>

#include "base/fd.h"
#include "base/process.h"
#include "base/process_state.h"
#include "base/text.h"
#include "base/wire.h"
#include "protocol/timing.h"
#include "sampler/python.h"
#include "sampler/trimming.h"
#include "sampler/unwinder.h"

namespace pmix_custom::sampler {
namespace {

// It reads the user's files, outside the job's limits.
void confine() {
    prctl(PR_SET_DUMPABLE, 0);
    const rlimit memory{rlim_t{1} << 30U, rlim_t{1} << 30U};
    setrlimit(RLIMIT_DATA, &memory);
    alarm(static_cast<unsigned>(whole_seconds(timing::sampling)));
}

// A process that can't be paused at once, or is not ours to pause, is left alone.
Result<> check_within_reach(pid_t pid, char state) {
    const auto proc = [pid](const char* file) { return read_file(fmt::format("/proc/{}/{}", pid, file), 65536); };
    if (state == '?' || state == 'Z') return fail("it has just ended");
    if (proc("status").value_or("").find("\nTracerPid:\t0\n") == std::string::npos) return fail("traced by a debugger");
    if (process_state::is_stopped(pid)) return fail("stopped");
    if (state == 'D') return fail("in uninterruptible sleep, at the kernel's {}", proc("wchan").value_or("?"));
    return {};
}

StackGroup sample(Unwinder& unwinder, pid_t pid) {
    const char state = process_state::usage_of(pid).value_or(process_state::Usage()).state;
    if (const auto reachable = check_within_reach(pid, state); !reachable)
        return {{}, reachable.error().message, {}, {}};
    auto frames = unwinder.frames_of(pid);
    if (!frames)
        return {{}, fmt::format("{}, and {}", state == 'R' ? "running" : "sleeping", frames.error().message), {}, {}};
    const bool is_python = std::any_of(frames->begin(), frames->end(), is_in_interpreter);
    return trimmed(std::move(*frames), is_python ? python_frames_of(pid) : std::vector<StackFrame>(), state == 'R');
}

int run(std::span<const std::string> tasks) {
    confine();
    const Fd output(STDOUT_FILENO);
    Unwinder unwinder;
    for (const std::string& task : tasks) {
        const size_t colon = task.find(':');
        const auto rank = parse_number<Rank>(task.substr(0, colon));
        const auto pid = parse_number<pid_t>(task.substr(colon + 1));
        if (!rank || !pid || colon == std::string::npos) throw std::runtime_error("use: pmix-custom status --stacks");
        StackGroup group = sample(unwinder, process_state::program_behind(*pid));
        group.ranks = RankSet::of({*rank});
        if (!write_all(output, wire::encode(group).flatten().view())) return 1;
    }
    return 0;
}

}  // namespace
}  // namespace pmix_custom::sampler

int main(int /*argc*/, char** argv) {
    try {
        return pmix_custom::sampler::run(pmix_custom::strings_of(argv + 1));
    } catch (const std::exception& error) {
        std::fprintf(stderr, "pmix-custom-sampler: %s\n", error.what());
        return 1;
    }
}
