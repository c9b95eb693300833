// pmix-custom-sampler: reads the stacks of a node's ranks. The agent starts it as the job's user; see
// protocol/inspection.h.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstdio>
#include <span>

#include "base/process.h"
#include "base/text.h"
#include "base/wire.h"
#include "inspect/sampler/core.h"
#include "inspect/sampler/process_sampler.h"
#include "inspect/sampler/snapshot.h"
#include "inspect/sampler/watch.h"
#include "linux/datagram.h"
#include "protocol/inspection.h"
#include "protocol/releases.h"
#include "protocol/timing.h"

namespace pmix_custom::sampler {
namespace {

constexpr auto time_allowed_s = static_cast<unsigned>(timing::sampling / 1s) + 1;

template <class T>
T number_in(std::string_view argument) {
    const auto number = parse_number<T>(argument);
    if (!number) throw std::runtime_error("use: pmix-custom status --stacks");
    return *number;
}

// The kernel lets root open any event, so a trial by root says nothing of the users' samplers.
int try_perf_events() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    if (syscall(SYS_capset, &header, none.data()) != 0) throw std::runtime_error(errno_text("capset"));
    if (const Result<> sampled = try_sampling(); !sampled) {
        fmt::print("{}{}\n", sampling::no_samples, sampled.error().message);
    } else if (const Result<> counted = Breakpoint::try_out(); !counted) {
        fmt::print("{}{}\n", sampling::no_breakpoints, counted.error().message);
    }
    return 0;
}

// Each report of a watch renews the time that the sampler has.
template <class Report>
void send_report(const Report& report) {
    const auto sent = send_datagram(STDOUT_FILENO, wire::encode(report), {}, timing::sampling);
    if (!sent) throw std::runtime_error(sent.error().message);
    if constexpr (std::is_same_v<Report, Stillness>) alarm(time_allowed_s);
}

int run(std::span<const std::string> arguments) {
    if (!machine::is_known) throw std::runtime_error("it does not know this kind of processor");
    if (arguments.size() < 3) return try_perf_events();
    if (!can_work_with(arguments[0])) return sampling::other_release;
    const auto memory_bytes = number_in<size_t>(arguments[1]);
    limit_appetite(memory_bytes);
    // The sampler is outside the step's limits on CPUs and devices, so the user must not be able to take it over.
    prctl(PR_SET_DUMPABLE, 0);
    alarm(time_allowed_s);

    const bool of_core = arguments.size() == 5 && arguments[2] == sampling::of_core;
    const bool to_watch = arguments[2] == sampling::to_watch;
    std::vector<Target> targets;
    for (const std::string_view target : arguments.subspan(of_core ? 4 : to_watch ? 3 : 2)) {
        const size_t colon = target.find(':');
        targets.push_back({number_in<Rank>(target.substr(0, colon)), number_in<pid_t>(target.substr(colon + 1))});
    }
    if (of_core) {
        send_report(stack_in_core(targets.front(), arguments[3], memory_bytes));
    } else if (to_watch) {
        watch_all(targets, send_report<Stillness>);
    } else {
        sample_all(std::move(targets), memory_bytes, send_report<StackGroup>);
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
