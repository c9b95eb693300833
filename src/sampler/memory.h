// Another process's memory, read while it runs.
#pragma once

#include <fcntl.h>

#include <algorithm>
#include <string>

#include "base/fd.h"

namespace pmix_custom::sampler {

class Memory {
public:
    explicit Memory(pid_t pid) : file_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)) {}

    // Fewer bytes if the mapping ends there, and none if we may not read it.
    std::string read(uint64_t address, size_t size) const {
        std::string bytes(size, '\0');
        const ssize_t got = pread(file_.get(), bytes.data(), size, static_cast<off_t>(address));
        bytes.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
        return bytes;
    }

private:
    Fd file_;
};

}  // namespace pmix_custom::sampler
