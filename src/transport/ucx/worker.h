// A UCP worker that is set up as the site and the job ask, and the context that it lives in.
#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>

#include "transport/module.h"

namespace pmix_custom::ucx {

struct Worker {
    std::unique_ptr<ucp_context, void (*)(ucp_context_h)> context{nullptr, ucp_cleanup};
    std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> handle{nullptr, ucp_worker_destroy};
    std::string address;
    int descriptor = -1;  // the worker's own

    static Result<Worker> open(const TransportRequest& request);
};

Failure ucx_failure(std::string_view what, ucs_status_t status);

}  // namespace pmix_custom::ucx
