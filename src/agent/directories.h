// The step's files on this node.
#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "job/ids.h"

namespace pmix_custom {

// The step's directory in the spool. Root opens it, and the job's user does the rest, even in mounts that hide it.
class StepDirectory {
public:
    StepDirectory(std::string path, Fd directory) : path_(std::move(path)), directory_(std::move(directory)) {}

    // The directory's path, or nothing if that does not lead to it in our present mounts.
    std::optional<std::string> visible_path() const;

    // Makes the ranks' private directory under `base`, and notes here where it is.
    Result<std::string> make_tmp_directory(const std::string& base, StepId step) const;

    // Removes the ranks' directory and the shared memory that they have orphaned, and empties this one.
    void remove_files() const;

private:
    std::string by_descriptor() const { return fmt::format("/proc/self/fd/{}/", directory_.get()); }

    std::string path_;
    Fd directory_;
};

}  // namespace pmix_custom
