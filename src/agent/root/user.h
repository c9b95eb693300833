// Becoming the job's user.
#pragma once

#include <sys/types.h>

#include <vector>

#include "base/files.h"

namespace pmix_custom {

struct User {
    uid_t uid = 0;
    gid_t gid = 0;
    std::vector<gid_t> groups;
};

// Drops root for good. Afterwards the user can signal the process, but neither trace it nor read its memory.
// It first joins `mounts`, if that is open. A user may have shaped those, so root opens nothing in them.
Result<> become(const User& user, const Fd& mounts);

}  // namespace pmix_custom
