// A task that is waiting in its hook for our answer.
#pragma once

#include <sys/socket.h>

#include "base/files.h"
#include "base/time.h"
#include "protocol/launch.h"

namespace pmix_custom {

struct Hook {
    launch::TaskCall call;
    ucred task{};  // by the kernel's word
    Fd socket;
    Fd mounts;

    // The next one to call. The error is `closed` once slurmstepd has hung up.
    static Result<Hook> receive(Duration timeout);

    // The user's own words: not to be read as root.
    Result<launch::TaskHello> read_hello() const;

    // False if the task has gone.
    bool answer(const launch::TaskReply& reply, const Fd& pmi_socket) const;
    void refuse(const std::string& reason) const;
};

}  // namespace pmix_custom
