#include "agent/root/root_phase.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/root/helpers.h"
#include "agent/root/job_cgroup.h"
#include "agent/root/keeper.h"
#include "agent/root/slurmd_log.h"
#include "agent/root/topology_cache.h"
#include "agent/witness.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "linux/cgroup.h"
#include "linux/datagram.h"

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

void raise_to_hard_limit(int resource) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
}

void prepare_process() {
    close_from(launch::first_free_fd);
    for (int fd = launch::calls_fd; fd < launch::first_free_fd; ++fd) fcntl(fd, F_SETFD, FD_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);
    umask(077);
    keep_freed_buffers();
    raise_to_hard_limit(RLIMIT_NOFILE);
    // RDMA pins memory. Stock's server is root and has no limit on that, and the job's memory limit still holds.
    const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &unlimited) != 0) raise_to_hard_limit(RLIMIT_MEMLOCK);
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

Result<launch::SiteInfo> meet_slurmstepd() {
    const auto greeted = send_datagram(launch::calls_fd, Bytes(PACKAGE_VERSION), {}, {});
    if (!greeted) return failure_of(greeted);
    return receive_datagram(launch::calls_fd, no_deadline).and_then([](const auto& datagram) {
        return wire::decode<launch::SiteInfo>(datagram.content);
    });
}

// It may still be root here, so it reads nothing that a task sends.
[[noreturn]] void refuse_every_task(Result<Hook> hook, const Error& cause) {
    log::error("can't start the step: {}", cause.message);
    for (; hook; hook = Hook::receive(no_deadline)) {
        hook->refuse(cause.message + ". Ask the administrator to check SlurmdSpoolDir and the slurmd log");
    }
    _exit(1);
}

// Slurm has given the step up on this node, as when it can't open a task's output. We never learn whose step it was.
[[noreturn]] void report_no_task(const launch::SiteInfo& site) {
    constexpr uid_t nobody = 65534;
    const User user = geteuid() == 0 ? User{nobody, nobody, {}} : User{geteuid(), getegid(), {}};
    await_helper(start_helper(user, {}, [&] { report_agent_ended(site, {site.node_name, std::nullopt}); }));
    _exit(0);
}

// We inherit slurmd's protection from the OOM killer. In the job's cgroup we are as any of its tasks, and outside it
// the kernel should take us before any daemon.
void charge_to_job(const std::vector<std::string>& cgroups) {
    for (const std::string& cgroup : cgroups) {
        if (const Result<> entered = job_cgroup::enter(cgroup); !entered)
            log::info("the agent is outside one of the job's cgroups: {}", entered.error().message);
    }
    const std::string charged = Cgroup::of(getpid(), "memory").value_or(Cgroup()).directory;
    const bool is_charged = std::ranges::count(cgroups, charged) > 0;
    static_cast<void>(write_to("/proc/self/oom_score_adj", is_charged ? "0" : "500"));
}

// Makes the step's footprint, leaves a keeper behind, and becomes the job's user in the job's mounts and cgroup.
// After an error the process may still be root, and must do nothing but say so.
Result<FromRoot> leave_root(const launch::SiteInfo& site, const std::string& machine_xml, Hook& first,
                            std::span<char> title) {
    slurmd_log::name_step(first.call.step, first.task.uid);
    auto footprint = Footprint::make(site.spool_directory, first);
    if (!footprint) return failure_of(footprint);
    const pid_t agent = fork();
    if (agent < 0) {
        const Failure reason = fail_errno("fork");
        footprint->remove();
        return reason;
    }
    if (agent > 0) {
        // A hook must see its socket close if the agent dies.
        close(launch::calls_fd);
        first.socket.reset();
        keep(agent, site, *footprint, first.mounts, title);
    }

    charge_to_job(footprint->cgroups());
    auto directory = StepDirectory::open(footprint->directory());
    if (!directory) return failure_of(directory);
    auto topology = pmix::Topology::for_task(machine_xml, first.task.pid);
    if (!topology) return failure_of(topology);
    process_state::Children of_slurmstepd(static_cast<pid_t>(site.slurmstepd_pid));
    if (auto dropped = become(footprint->user(), first.mounts); !dropped) return failure_of(dropped);
    return FromRoot{std::move(*footprint), std::move(*directory), std::move(*topology), std::move(of_slurmstepd)};
}

}  // namespace

RootPhase run_root_phase(std::span<char> title) {
    if (auto left = leave_process_tree(); !left) throw std::runtime_error(left.error().message);
    prepare_process();
    auto site = meet_slurmstepd();
    if (!site) _exit(0);
    slurmd_log::open(site->log_level, false);

    // This overlaps slurmstepd's setting up of the tasks.
    const auto machine = cached_topology(site->spool_directory);
    auto first = Hook::receive(no_deadline);
    if (!first) report_no_task(*site);
    auto from_root = machine.and_then([&](const std::string& xml) { return leave_root(*site, xml, *first, title); });
    if (!from_root) refuse_every_task(std::move(first), from_root.error());
    return {std::move(*site), std::move(*first), std::move(*from_root)};
}

}  // namespace pmix_custom
