// pmix-custom-agent: the plugin's unprivileged half. slurmstepd starts one for each step. See doc/architecture.md.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "agent/agent.h"
#include "agent/helpers.h"
#include "agent/root_phase.h"
#include "agent/slurmd_log.h"
#include "agent/topology_cache.h"
#include "agent/witness.h"
#include "base/directory.h"
#include "base/text.h"
#include "launch/datagram.h"
#include "pmix/library.h"

namespace pmix_custom {
namespace {

// proctrack/linuxproc would send a descendant of slurmstepd the user's signals, and kill it before fini().
Result<> leave_process_tree() {
    const pid_t child = fork();
    if (child < 0) return fail_errno("fork");
    if (child > 0) _exit(0);
    if (setsid() < 0 || chdir("/") != 0) return fail_errno("setsid");
    return {};
}

void close_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
    for (const std::filesystem::path& entry : entries_of("/proc/self/fd")) {
        if (const int fd = parse_number<int>(entry.filename().native()).value_or(-1); fd >= first) close(fd);
    }
}

void prepare_process() {
    close_from(launch::first_free_fd);
    for (int fd = launch::calls_fd; fd < launch::first_free_fd; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    umask(077);
    keep_freed_buffers();
    rlimit files{};
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    // The libraries must not read the user's own configuration, which can name code to load.
    setenv("HOME", "/nonexistent", 1);
    // hwloc's plugins probe GPUs and displays, and loading them is most of its cost.
    setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
    // UCX and libfabric would start every GPU runtime that they find.
    setenv("UCX_MODULES", "^cuda,rocm,ze", 1);
    setenv("FI_HMEM", "system", 1);
}

Result<launch::SiteInfo> meet_slurmstepd() {
    const auto greeted = launch::send_datagram(launch::calls_fd, Bytes(PACKAGE_VERSION), {}, {});
    if (!greeted) return failure_of(greeted);
    return launch::receive_datagram(launch::calls_fd, no_deadline).and_then([](const auto& datagram) {
        return wire::decode<launch::SiteInfo>(datagram.content);
    });
}

// It may still be root here, so it reads nothing that a task sends.
int refuse_every_task(Result<Hook> hook, const Error& cause) {
    log::error("can't start the step: {}", cause.message);
    for (; hook; hook = Hook::receive(no_deadline)) {
        hook->refuse(cause.message + ". Ask the administrator to check SlurmdSpoolDir and the slurmd log");
    }
    return 1;
}

// Slurm has given the step up on this node, as when it can't open a task's output. We never learn whose step it was.
int report_no_task(const launch::SiteInfo& site) {
    constexpr uid_t nobody = 65534;
    const User user = geteuid() == 0 ? User{nobody, nobody, {}} : User{geteuid(), getegid(), {}};
    await_helper(start_helper(user, {}, [&] { report_agent_ended(site, {site.node_name, std::nullopt}); }));
    return 0;
}

int run(std::span<char> title) {
    if (auto left = leave_process_tree(); !left) throw std::runtime_error(left.error().message);
    prepare_process();
    auto site = meet_slurmstepd();
    if (!site) return 0;
    slurmd_log::open(site->log_level, false);

    // This overlaps slurmstepd's setting up of the tasks.
    auto machine = cached_topology(site->spool_directory);
    auto first = Hook::receive(no_deadline);
    if (!first) return report_no_task(*site);
    if (!machine) return refuse_every_task(std::move(first), machine.error());
    auto from_root = leave_root(*site, std::exchange(*machine, {}), *first, title);
    if (!from_root) return refuse_every_task(std::move(first), from_root.error());

    auto loop = EventLoop::create();
    if (!loop) return refuse_every_task(std::move(first), loop.error());
    // Neither is destroyed, even by an exception: libpmix's thread uses them until the process exits.
    auto* agent = new Agent(*loop->release(), std::move(*site), std::move(*from_root));
    const Result<> served = agent->run(std::move(*first));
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
        if (const auto reason = pmix_custom::pmix::why_waits_are_unseen())
            std::fprintf(stderr, "%s\n", reason->c_str());
        return 2;
    }
    try {
        return pmix_custom::run({argv[0], std::strlen(argv[0])});
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
