#include "agent/root/footprint.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdlib>

#include "agent/directories.h"
#include "agent/root/helpers.h"
#include "agent/root/job_cgroup.h"
#include "base/files.h"
#include "base/log.h"
#include "base/wire.h"

namespace pmix_custom {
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

Result<Footprint> Footprint::make(const std::string& spool, const Hook& first) {
    const User user{first.task.uid, first.task.gid, first.call.groups};
    auto directory = make_directory(spool, first.call.step, user);
    if (!directory) return failure_of(directory);
    Footprint footprint;
    footprint.record_ = {user, std::move(*directory), job_cgroup::make(first.task.pid, first.call.step)};
    // A full spool must not stop the step.
    if (const auto written = footprint.write_record(spool); !written)
        log::info("can't record the step's files: {}", written.error().message);
    return footprint;
}

// It is locked before it has content, and nobody takes an empty one for abandoned.
Result<> Footprint::write_record(const std::string& spool) {
    std::string path = fmt::format("{}/{}XXXXXX", spool, record_prefix);
    const Fd file(mkostemp(path.data(), O_CLOEXEC));
    if (!file) return fail_errno(path);
    record_path_ = path;
    lock_.reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (flock(lock_.get(), LOCK_SH) != 0) return fail_errno(path);
    return write_all(file, wire::encode(record_).flatten().view());
}

void Footprint::remove_abandoned(const std::string& spool) {
    for (const std::filesystem::path& path : entries_of(spool)) {
        if (!path.filename().native().starts_with(record_prefix)) continue;
        Footprint other;
        other.lock_.reset(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
        if (flock(other.lock_.get(), LOCK_EX | LOCK_NB) != 0) continue;
        // The spool may be SlurmUser's, so we take only records of our own. One without a link has just been removed.
        struct stat file {};
        if (fstat(other.lock_.get(), &file) != 0 || file.st_uid != geteuid() || file.st_nlink != 1) continue;
        auto record = wire::decode<Record>(Bytes(read_rest(other.lock_, path, size_t{1} << 20U).value_or("")));
        if (!record) continue;
        log::info("removing {}, whose agent and keeper have gone", record->directory);
        other.record_ = std::move(*record);
        other.record_path_ = path;
        other.remove();
    }
}

// The record stays as long as anything does, so that the next step's keeper tries again.
void Footprint::remove(const Fd& mounts) const {
    bool cgroups_gone = true;
    for (const std::string& cgroup : cgroups()) {
        const Result<> gone = job_cgroup::remove(cgroup);
        if (!gone) log::error("{}", gone.error().message);
        cgroups_gone &= gone.has_value();
    }
    if (rmdir(directory().c_str()) != 0 && errno != ENOENT) {
        sweep_as_user(mounts);
        if (rmdir(directory().c_str()) != 0) return log::error("{}", errno_text("can't remove " + directory()));
    }
    if (cgroups_gone) unlink(record_path_.c_str());
}

// Root never walks a directory that a user can write to.
void Footprint::sweep_as_user(const Fd& mounts) const {
    const auto opened = StepDirectory::open(directory());
    if (opened) await_helper(start_helper(user(), mounts, [&] { opened->remove_files(); }));
}

}  // namespace pmix_custom
