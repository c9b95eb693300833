// pmix-custom-agent: the plugin's unprivileged half. The keeper starts one for each step. See doc/dev/architecture.md.
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <array>
#include <cstdio>

#include "agent/agent.h"
#include "agent/end_report.h"
#include "base/process.h"
#include "base/text.h"
#include "pmix/workarounds/release.h"
#include "protocol/releases.h"
#include "protocol/slurmd_log.h"

namespace pmix_custom {
namespace {

using Arguments = std::vector<std::string>;

// Afterwards the user can signal the process, but neither trace it nor read its memory. Until then the user is kept out
// by an effective gid that is not theirs. Only a job of root's own still has capabilities to lose.
Result<> seal_process() {
    prctl(PR_SET_NAME, "pmix-custom-agent");
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    if (setresgid(getgid(), getgid(), getgid()) != 0) return fail_errno("setresgid");
    if (syscall(SYS_capset, &header, none.data()) != 0) return fail_errno("capset");
    if (prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("prctl");
    for (int fd = launch::calls_fd; fd < launch::first_free_fd; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
    return {};
}

void prepare_for_libraries() {
    keep_freed_buffers();
    for (const int resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
        rlimit limit{};
        getrlimit(resource, &limit);
        limit.rlim_cur = limit.rlim_max;
        setrlimit(resource, &limit);
    }
    // UCX warns on stdout, which leads to the slurmd log.
    setlinebuf(stdout);
    // The libraries must not read the user's own configuration, which can name code to load.
    setenv("HOME", "/nonexistent", 1);
    // hwloc's plugins probe GPUs and displays, and loading them is most of its cost.
    setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
    // UCX and libfabric would start every GPU runtime that they find.
    setenv("UCX_MODULES", "^cuda,rocm,ze", 1);
    setenv("FI_HMEM", "system", 1);
}

// The keeper's files may share their offsets with other processes.
std::string whole_file(int descriptor) {
    const Fd file(descriptor);
    return read_head(file, static_cast<size_t>(std::max<off_t>(lseek(descriptor, 0, SEEK_END), 0)));
}

// Returns only if the agent can't start.
Result<> serve(launch::SiteInfo site, const Arguments& arguments) {
    prepare_for_libraries();
    const std::string machine = whole_file(launch::topology_fd);
    auto topology = pmix::Topology::load(machine.substr(machine.find('\n') + 1), arguments.at(1), arguments.at(2));
    if (!topology) return failure_of(topology);
    auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);
    auto first = Hook::receive({});
    if (!first) return failure_of(first);

    // So far, the keeper would have passed our standard error on to the tasks.
    dup2(STDOUT_FILENO, STDERR_FILENO);
    FromKeeper given{StepDirectory(arguments.at(0), Fd(launch::directory_fd)), std::move(*topology),
                     process_state::Children(Fd(launch::tasks_fd))};
    // The loop and the agent are never destroyed, since libpmix's thread uses them until the process exits.
    const Result<> served = (new Agent(*loop->release(), std::move(site), std::move(given)))->run(std::move(*first));
    if (!served) log::error("the agent failed: {}", served.error().message);
    // libpmix's thread is still running, and finalizing it would only take time.
    _exit(served ? 0 : 1);
}

Result<> play(const std::string& release, const std::string& role, const Arguments& arguments) {
    if (auto sealed = seal_process(); !sealed) return sealed;
    if (!can_work_with(release))
        return fail("the keeper is release {} and " AGENT_PATH " is release " PACKAGE_VERSION, release);
    auto instructions = wire::decode<launch::Instructions>(Bytes(whole_file(launch::instructions_fd)));
    if (!instructions) return failure_of(instructions);
    slurmd_log::open(instructions->site.log_level, false);

    if (role == launch::role::serve) return serve(std::move(instructions->site), arguments);
    // A task that still waits in its hook must see its socket close.
    close(launch::calls_fd);
    if (role == launch::role::report) return report_agent_ended(*instructions, arguments);
    StepDirectory({}, Fd(launch::directory_fd)).remove_files();
    return {};
}

// `pmix-custom doctor` reads both lines.
void introduce_self() {
    std::fputs("pmix-custom-agent " PACKAGE_VERSION " is started by slurmstepd. Use: srun --mpi=pmix_custom\n", stderr);
    if (const auto reason = pmix::why_waits_are_unseen()) {
        std::fprintf(stderr, "%s, so waits within a node are not seen\n", reason->c_str());
    } else if (const auto other = pmix::why_gets_are_unseen()) {
        std::fprintf(stderr, "%s, so full nodes start no faster than under stock\n", other->c_str());
    }
}

}  // namespace
}  // namespace pmix_custom

int main(int argc, char** argv) {
    using namespace pmix_custom;
    try {
        if (argc < 3 || fcntl(launch::instructions_fd, F_GETFD) < 0) {
            introduce_self();
            return 2;
        }
        const Result<> played = play(argv[1], argv[2], strings_of(argv + 3));
        if (!played) std::fprintf(stderr, "%s\n", played.error().message.c_str());
        return played ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
