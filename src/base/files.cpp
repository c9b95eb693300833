#include "base/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

namespace pmix_custom {

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
    // The file is opened without blocking, so that a FIFO in the file's place can't hold us.
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) return fail_errno(path);
    return read_rest(file, path, max_bytes);
}

Result<std::string> read_rest(const Fd& file, const std::string& name, size_t max_bytes) {
    std::string content;
    std::array<char, 4096> block{};
    while (content.size() <= max_bytes) {
        const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()));
        if (got < 0) return fail_errno(name);
        if (got == 0) return content;
        content.append(block.data(), static_cast<size_t>(got));
    }
    return fail(Errc::too_large, "{} is longer than {} bytes", name, max_bytes);
}

std::string read_head(const std::string& path, size_t max_bytes) {
    return read_head(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)), max_bytes);
}

std::string read_head(const Fd& file, size_t max_bytes) {
    std::string head(max_bytes, '\0');
    head.resize(static_cast<size_t>(std::max<ssize_t>(pread(file.get(), head.data(), head.size(), 0), 0)));
    return head;
}

bool is_own_file(const Fd& file) {
    struct stat status {};
    return fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
           status.st_nlink == 1 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

Result<> write_to(const std::string& path, std::string_view content) {
    const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write_all(file, content)) return fail_errno(path);
    return {};
}

Result<> write_all(const Fd& file, std::string_view content) {
    while (!content.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), content.data(), content.size()));
        if (written < 0) return fail_errno();
        content.remove_prefix(static_cast<size_t>(written));
    }
    return {};
}

Result<Fd> file_in_memory(const char* name, std::string_view content) {
    Fd file(memfd_create(name, MFD_CLOEXEC));
    if (!file) return fail_errno("memfd_create");
    return write_all(file, content).map([&] { return std::move(file); });
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory) {
    std::vector<std::filesystem::path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator at(directory, error), end; !error && at != end; at.increment(error)) {
        entries.push_back(at->path());
    }
    return entries;
}

}  // namespace pmix_custom
