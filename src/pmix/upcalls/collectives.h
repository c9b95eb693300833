// The upcalls for fences and connects, and the arguments that they share with groups.
#pragma once

#include "pmix/bridge.h"

namespace pmix_custom::pmix {

Result<modex::Participants> participants_in(const pmix_proc_t* procs, size_t count);

// On libpmix's thread only.
Result<modex::CollectiveRequest> collective_request(Activity kind, const pmix_proc_t* procs, size_t count,
                                                    const InfoView& directives, const void* upcall_context);

// Even a bad request is answered by `done`: after a lost client, libpmix drops the waiters of an upcall that fails.
void join_collective(const Result<modex::CollectiveRequest>& request, Callback<Bytes> done);

}  // namespace pmix_custom::pmix
