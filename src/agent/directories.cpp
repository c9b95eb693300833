#include "agent/directories.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "base/fd.h"
#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view tmp_prefix = "spmix_appdir_";
constexpr const char* tmp_note = "/tmp_directory";

bool is_own_directory(const std::string& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

std::vector<fs::path> entries_of(const fs::path& directory) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator at(directory, error); !error && at != fs::directory_iterator(); at.increment(error)) {
        entries.push_back(at->path());
    }
    return entries;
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

}  // namespace

Result<std::string> make_tmp_directory(const std::string& server_directory, const std::string& base, StepId step) {
    const std::string path = fmt::format("{}/{}{}_{}", base, tmp_prefix, geteuid(), to_string(step));
    const auto unusable = [&](const std::string& why) {
        return fail("the temporary directory {} is unusable: {}. Check TmpFS, PMIxCliTmpDirBase and SLURM_PMIX_TMPDIR",
                    printable(path), why);
    };
    // The note comes first, so that the directory is found whenever we are killed.
    remove_step_files(server_directory);
    if (symlink(path.c_str(), (server_directory + tmp_note).c_str()) != 0) {
        return fail("{}. Check SlurmdSpoolDir", errno_text("can't write in " + server_directory));
    }
    if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) return unusable(errno_text());
    if (!is_own_directory(path) || chmod(path.c_str(), 0700) != 0) return unusable("someone else has made it");
    return path;
}

void remove_step_files(const std::string& server_directory) {
    std::error_code error;
    const fs::path tmp = fs::read_symlink(server_directory + tmp_note, error);
    if (tmp.filename().native().starts_with(tmp_prefix) && is_own_directory(tmp)) remove_tree(tmp);
    for (const fs::path& entry : entries_of(server_directory)) remove_tree(entry);
}

void remove_orphaned_segments() {
    // The last is a probe, which a rank leaves only if it is killed while it starts.
    constexpr auto prefixes = std::to_array<std::string_view>({"vader_segment.", "sm_segment.", "open_mpi."});
    signal(SIGIO, SIG_IGN);
    for (const fs::path& path : entries_of("/dev/shm")) {
        if (!starts_with_any(path.filename().native(), prefixes)) continue;
        // The kernel grants this lease only to the file's owner, and only if nobody else has it open or mapped.
        const Fd segment(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
        if (segment && fcntl(segment.get(), F_SETLEASE, F_WRLCK) == 0) unlink(path.c_str());
    }
}

}  // namespace pmix_custom
