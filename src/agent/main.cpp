// pmix-custom-agent: the plugin's unprivileged half. slurmstepd starts one for each step. See doc/architecture.md.
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "agent/agent.h"
#include "pmix/workarounds/release.h"

namespace pmix_custom {
namespace {

[[noreturn]] void serve(RootPhase start) {
    auto loop = EventLoop::create();
    // Neither is destroyed, even by an exception: libpmix's thread uses them until the process exits.
    const Result<> served = loop ? (new Agent(*loop->release(), std::move(start.site), std::move(start.from_root)))
                                       ->run(std::move(start.first))
                                 : failure_of(loop);
    if (!served) log::error("the agent failed: {}", served.error().message);
    // libpmix's thread is still running, and finalizing it would only take time.
    _exit(served ? 0 : 1);
}

}  // namespace
}  // namespace pmix_custom

int main(int argc, char** argv) {
    if (argc != 1 || fcntl(pmix_custom::launch::ticket_fd, F_GETFD) < 0) {
        std::fputs("pmix-custom-agent " PACKAGE_VERSION " is started by slurmstepd. Use: srun --mpi=pmix_custom\n",
                   stderr);
        // `pmix-custom doctor` reads both lines.
        if (const auto reason = pmix_custom::pmix::why_waits_are_unseen()) {
            std::fprintf(stderr, "%s, so waits within a node are not seen\n", reason->c_str());
        } else if (const auto other = pmix_custom::pmix::why_gets_are_unseen()) {
            std::fprintf(stderr, "%s, so full nodes start no faster than under stock\n", other->c_str());
        }
        return 2;
    }
    try {
        pmix_custom::serve(pmix_custom::run_root_phase({argv[0], std::strlen(argv[0])}));
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
