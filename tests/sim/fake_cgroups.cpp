#include "sim/fake_cgroups.h"

#include <sys/eventfd.h>

#include <fstream>

#include "support/check.h"

namespace pmix_custom::sim {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& cgroup, const fs::path& upper) {
    return (cgroup / "").native().starts_with((upper / "").native());
}

}  // namespace

FakeCgroups::FakeCgroups(Version version, const std::string& step_name) : oom_events_(eventfd(0, EFD_NONBLOCK)) {
    std::string root = fs::exists("/dev/shm") ? "/dev/shm/cgroups.XXXXXX" : "/tmp/cgroups.XXXXXX";
    CHECK(mkdtemp(root.data()) != nullptr);
    const bool is_v1 = version == Version::v1;
    root_ = root;
    job_ = root_ / "job_7";
    step_ = job_ / step_name;
    tasks_ = is_v1 ? step_ : step_ / "user";
    task_ = {root_, tasks_ / "task_0", is_v1};
    for (const fs::path& cgroup : {root_, root_ / "job_8", job_, job_ / "step_9", step_, tasks_, task_.directory}) {
        fs::create_directories(cgroup);
        own_counts_[cgroup] = {};
    }
    set_limit(job_, jobs_mib);
    set_limit(tasks_, steps_mib);
    write_counts();
}

FakeCgroups::~FakeCgroups() {
    std::error_code ignored;
    fs::remove_all(root_, ignored);
}

void FakeCgroups::set_limit(const fs::path& cgroup, uint32_t mib) const {
    std::ofstream(cgroup / (task_.is_v1 ? "memory.limit_in_bytes" : "memory.max")) << (uint64_t{mib} << 20U);
}

void FakeCgroups::write_counts() {
    for (const auto& [cgroup, own] : own_counts_) {
        Counts all;
        for (const auto& [other, counts] : own_counts_) {
            if (is_within(other, cgroup)) all = {all.ran_out + counts.ran_out, all.kills + counts.kills};
        }
        if (cgroup == root_) std::ofstream(root_ / "vmstat") << "pgfault 5\noom_kill " << all.kills << "\n";
        if (task_.is_v1) {
            std::ofstream(cgroup / "memory.oom_control") << "under_oom 0\noom_kill " << own.kills << "\n";
            std::ofstream(cgroup / "memory.failcnt") << own.ran_out;
        } else {
            std::ofstream(cgroup / "memory.events") << "oom " << all.ran_out << "\noom_kill " << all.kills << "\n";
            std::ofstream(cgroup / "memory.events.local") << "oom " << own.ran_out << "\n";
        }
    }
}

void FakeCgroups::run_out(const fs::path& cgroup) {
    ++own_counts_.at(cgroup).ran_out;
    if (task_.is_v1 && is_within(step_, cgroup)) eventfd_write(oom_events_.get(), 1);
}

void FakeCgroups::fill_with_cached_files() {
    if (!task_.is_v1) return;
    ++own_counts_.at(tasks_).ran_out;
    ++own_counts_.at(job_).ran_out;
    write_counts();
}

void FakeCgroups::count_kill(const fs::path& cgroup) {
    ++own_counts_.at(cgroup).kills;
    write_counts();
}

void FakeCgroups::kill_in_step(Limit limit) {
    if (limit != Limit::none) run_out(limit == Limit::step ? tasks_ : job_);
    count_kill(task_.directory);
}

void FakeCgroups::kill_in_other_step(Limit limit) {
    if (limit != Limit::none) run_out(limit == Limit::step ? job_ / "step_9" : job_);
    count_kill(job_ / "step_9");
}

void FakeCgroups::kill_in_other_job() {
    run_out(root_ / "job_8");
    count_kill(root_ / "job_8");
}

void FakeCgroups::remove_step() {
    if (task_.is_v1) eventfd_write(oom_events_.get(), 1);
    fs::remove_all(step_);
}

}  // namespace pmix_custom::sim
