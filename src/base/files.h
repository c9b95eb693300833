// Owned descriptors, and reading and writing files and directories.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "base/result.h"

namespace pmix_custom {

// An owned file descriptor.
class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        reset(other.release());
        return *this;
    }
    ~Fd() { reset(); }

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }
    int release() { return std::exchange(fd_, -1); }
    void reset(int fd = -1) {
        if (fd_ >= 0) close(fd_);
        fd_ = fd;
    }

private:
    int fd_ = -1;
};

// The whole of a file, which must not be longer than `max_bytes`.
Result<std::string> read_file(const std::string& path, size_t max_bytes);
// A file's first bytes, or none if it can't be read at once.
std::string read_head(const std::string& path, size_t max_bytes);
std::string read_head(const Fd& file, size_t max_bytes);

// Whether nobody else can have written the file: it is a regular one of our user's, with one name and no other writer.
bool is_own_file(const Fd& file);

// What is left of an open file. Errors call it `name`.
Result<std::string> read_rest(const Fd& file, const std::string& name, size_t max_bytes);

// Writes to an existing file, such as a setting in /proc or /sys.
Result<> write_to(const std::string& path, std::string_view content);

Result<> write_all(const Fd& file, std::string_view content);

// A file without a path, to hand to another program. Its offset is at the end of `content`.
Result<Fd> file_in_memory(const char* name, std::string_view content = {});

// Lists as much as can be read of a directory that others may be changing.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory);

}  // namespace pmix_custom
