// pmix-custom-sampler: reads the stacks of a node's ranks. The agent starts it as the job's user; see
// protocol/inspection.h.
#include <sys/prctl.h>

#include <cstdio>
#include <span>

#include "base/process.h"
#include "base/text.h"
#include "base/wire.h"
#include "inspect/sampler/core.h"
#include "inspect/sampler/process_sampler.h"
#include "inspect/sampler/snapshot.h"
#include "linux/datagram.h"
#include "protocol/inspection.h"
#include "protocol/timing.h"

namespace pmix_custom::sampler {
namespace {

template <class T>
T number_in(std::string_view argument) {
    const auto number = parse_number<T>(argument);
    if (!number) throw std::runtime_error("use: pmix-custom status --stacks");
    return *number;
}

int run(std::span<const std::string> arguments) {
    if (!machine::is_known) throw std::runtime_error("it does not know this kind of processor");
    // `pmix-custom doctor` gives none.
    if (arguments.size() < 2) return 0;
    if (arguments[0] != PACKAGE_VERSION) return sampling::other_release;
    const auto memory_bytes = number_in<size_t>(arguments[1]);
    limit_appetite(memory_bytes);
    // It is outside the step's limits on CPUs and devices, so the user must not be able to take it over.
    prctl(PR_SET_DUMPABLE, 0);
    alarm(static_cast<unsigned>(whole_seconds(timing::sampling)) + 1);

    const bool of_core = arguments.size() == 5 && arguments[2] == sampling::of_core;
    std::vector<Target> targets;
    for (const std::string_view target : arguments.subspan(of_core ? 4 : 2)) {
        const size_t colon = target.find(':');
        targets.push_back({number_in<Rank>(target.substr(0, colon)), number_in<pid_t>(target.substr(colon + 1))});
    }
    const auto report = [](const StackGroup& group) {
        const auto sent = send_datagram(STDOUT_FILENO, wire::encode(group), {}, timing::sampling);
        if (!sent) throw std::runtime_error(sent.error().message);
    };
    of_core ? report(stack_in_core(targets.front(), arguments[3], memory_bytes))
            : sample_all(std::move(targets), memory_bytes, report);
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
