#include "keeper/step_resources.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/wire.h"
#include "keeper/job_cgroup.h"
#include "protocol/launch.h"

namespace pmix_custom::keeper {
namespace {

constexpr std::string_view record_prefix = "pmix_custom.step.";

// The name is stock's, which container hooks know. If it is taken, by a requeued job or by a user who claims another's
// job id, ours gets a suffix. So root gives away only what it has just made.
Result<std::string> make_directory(const std::string& spool, StepId step, const User& owner) {
    std::string path = fmt::format("{}/pmix.{}", spool, to_string(step));
    if (mkdir(path.c_str(), 0700) != 0) {
        if (errno != EEXIST || mkdtemp(path.append(".XXXXXX").data()) == nullptr) return fail_errno(path);
    }
    if (lchown(path.c_str(), owner.uid, owner.gid) == 0) return path;
    const Failure reason = fail_errno(path);
    rmdir(path.c_str());
    return reason;
}

}  // namespace

Result<StepResources> StepResources::make(const std::string& spool, StepId step, pid_t task, const User& user) {
    auto directory = make_directory(spool, step, user);
    if (!directory) return failure_of(directory);
    StepResources resources;
    resources.record_ = {user, std::move(*directory), job_cgroup::make(task, step)};
    // A full spool must not stop the step.
    if (const auto written = resources.write_record(spool); !written)
        log::info("can't record the step's files: {}", written.error().message);
    return resources;
}

// The record is locked before it has content, and nobody takes an empty one for abandoned.
Result<> StepResources::write_record(const std::string& spool) {
    std::string path = fmt::format("{}/{}XXXXXX", spool, record_prefix);
    const Fd file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) return fail_errno(path);
    record_path_ = path;
    lock_.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (flock(lock_.get(), LOCK_SH) != 0) return fail_errno(path);
    return write_all(file, wire::encode(record_).flatten().view());
}

void StepResources::remove_abandoned(const AgentStarter& starter, const std::string& spool) {
    for (const std::filesystem::path& path : entries_of(spool)) {
        if (!path.filename().native().starts_with(record_prefix)) continue;
        StepResources other;
        other.lock_.reset(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
        if (flock(other.lock_.get(), LOCK_EX | LOCK_NB) != 0) continue;
        // The spool may be SlurmUser's.
        if (!is_own_file(other.lock_)) continue;
        auto record = wire::decode<Record>(Bytes(read_rest(other.lock_, path, size_t{1} << 20U).value_or("")));
        if (!record) continue;
        log::info("removing {}, whose agent and keeper have gone", record->directory);
        other.record_ = std::move(*record);
        other.record_path_ = path;
        other.remove(starter);
    }
}

// The record stays as long as anything does, so that the next step's keeper tries again.
void StepResources::remove(const AgentStarter& starter, const Fd& mounts) const {
    bool cgroups_gone = true;
    for (const std::string& cgroup : cgroups()) {
        const Result<> gone = job_cgroup::remove(cgroup);
        if (!gone) log::error("{}", gone.error().message);
        cgroups_gone &= gone.has_value();
    }
    if (rmdir(directory().c_str()) != 0 && errno != ENOENT) {
        // Root never walks a directory that a user can write to.
        const Fd opened = open_directory();
        if (opened)
            finish(starter.start(record_.user, mounts, {launch::role::sweep}, {{launch::directory_fd, opened.get()}}));
        if (rmdir(directory().c_str()) != 0) return log::error("{}", errno_text("can't remove " + directory()));
    }
    if (cgroups_gone) unlink(record_path_.c_str());
}

Fd StepResources::open_directory() const {
    return Fd(open(directory().c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

}  // namespace pmix_custom::keeper
