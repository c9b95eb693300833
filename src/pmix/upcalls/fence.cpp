#include <cstdlib>

#include "pmix/upcalls/collective_request.h"

namespace pmix_custom::pmix {
namespace {

pmix_status_t fence(const pmix_proc_t* procs, size_t count, const pmix_info_t* info, size_t info_count, char* data,
                    size_t size, pmix_modex_cbfunc_t callback, void* context) {
    return upcall([&] {
        // The data is ours to free.
        const Bytes blob(std::shared_ptr<char>(data, std::free), {data, data == nullptr ? 0 : size});
        const InfoView directives(info, info_count);
        auto request = CollectiveRequest::from(Activity::fence, procs, count, directives, context);
        if (directives.requires_more_than({PMIX_COLLECT_DATA, PMIX_TIMEOUT}))
            request = fail(Errc::unsupported, "directive");
        // A blob numbers ranks by the namespaces on its own node, so across steps gets must fetch for themselves.
        if (request && directives.flag(PMIX_COLLECT_DATA) && request->participants.others.empty()) {
            request->data = blob;
            request->collects = true;
        }
        // Even an error goes by the callback: after a lost client, libpmix drops the waiters of a call that fails.
        return on_loop([=, request = std::move(request)] {
            if (auto& changes = bridge().changed_values; changes && request) changes->on_fence(request->collects);
            join_collective(request, [=](const Result<Bytes>& result) { complete(callback, context, result); });
        });
    });
}

}  // namespace

void serve_fences(pmix_server_module_t& module) {
    module.fence_nb = fence;
}

}  // namespace pmix_custom::pmix
