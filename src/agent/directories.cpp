#include "agent/directories.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "quirks/open_mpi.h"

namespace pmix_custom {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view tmp_prefix = "spmix_appdir_";
constexpr const char* tmp_note = "tmp_directory";

bool is_own_directory(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

void remove_tree(const fs::path& path) {
    std::error_code error;
    if (fs::remove_all(path, error); !error) return;
    // A rank may have left a directory that it made read-only.
    constexpr int max_depth = 64;
    std::vector<std::pair<fs::path, int>> pending{{path, 0}};
    while (!pending.empty()) {
        const auto [directory, depth] = pending.back();
        pending.pop_back();
        if (depth > max_depth || !is_own_directory(directory) || chmod(directory.c_str(), 0700) != 0) continue;
        for (fs::path& entry : entries_of(directory)) pending.emplace_back(std::move(entry), depth + 1);
    }
    if (fs::remove_all(path, error); error) log::error("can't remove {}: {}", path.native(), error.message());
}

// Removes Open MPI's segments that no process has open. libpmix does that too, unless it or the rank was killed first.
void remove_orphaned_segments() {
    signal(SIGIO, SIG_IGN);
    for (const fs::path& path : entries_of("/dev/shm")) {
        if (!starts_with_any(path.filename().native(), open_mpi::segment_prefixes)) continue;
        // The kernel grants this lease only to the file's owner, and only if nobody else has it open or mapped.
        const Fd segment(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        if (segment && fcntl(segment.get(), F_SETLEASE, F_WRLCK) == 0) unlink(path.c_str());
    }
}

}  // namespace

std::optional<std::string> StepDirectory::visible_path() const {
    std::error_code hidden;
    return fs::equivalent(path_, by_descriptor(), hidden) ? std::optional(path_) : std::nullopt;
}

Result<std::string> StepDirectory::make_tmp_directory(const std::string& base, StepId step) const {
    const std::string usual = fmt::format("{}/{}{}_{}", base, tmp_prefix, geteuid(), to_string(step));
    // Anyone can take the usual name first.
    for (const std::string& path : {usual, fmt::format("{}.{:08x}", usual, crypto::random_below(UINT32_MAX))}) {
        // A link notes the path before the directory is made, so that the directory is found even if we are killed.
        unlinkat(directory_.get(), tmp_note, 0);
        if (symlinkat(path.c_str(), directory_.get(), tmp_note) != 0)
            return fail("{}. Check SlurmdSpoolDir", errno_text("can't write in " + path_));
        if (mkdir(path.c_str(), 0700) == 0) return path;
        if (errno != EEXIST) break;
    }
    const std::string why = errno_text();
    return fail("the temporary directory {} is unusable: {}. Check TmpFS, PMIxCliTmpDirBase and SLURM_PMIX_TMPDIR",
                printable(usual), why);
}

void StepDirectory::remove_files() const {
    remove_orphaned_segments();
    fchmod(directory_.get(), 0700);
    std::error_code error;
    const fs::path tmp = fs::read_symlink(by_descriptor() + tmp_note, error);
    if (tmp.filename().native().starts_with(tmp_prefix) && is_own_directory(tmp)) remove_tree(tmp);
    for (const fs::path& entry : entries_of(by_descriptor())) remove_tree(entry);
}

}  // namespace pmix_custom
