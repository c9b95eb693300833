#include <cstdlib>

#include "pmix/upcalls/collective_request.h"
#include "pmix/workarounds/get_hook.h"

namespace pmix_custom::pmix {
namespace {

pmix_status_t fence(const pmix_proc_t* procs, size_t count, const pmix_info_t* info, size_t info_count, char* data,
                    size_t size, pmix_modex_cbfunc_t callback, void* context) {
    return upcall([&] {
        // The data is ours to free.
        const Bytes blob(std::shared_ptr<char>(data, std::free), {data, data == nullptr ? 0 : size});
        const InfoView directives(info, info_count);
        auto request = collective_request(Activity::fence, procs, count, directives, context);
        if (directives.requires_more_than({PMIX_COLLECT_DATA, PMIX_TIMEOUT}))
            request = fail(Errc::unsupported, "directive");
        // A blob numbers ranks by the namespaces on its own node, so across steps gets must fetch for themselves.
        if (request && directives.flag(PMIX_COLLECT_DATA) && request->participants.others.empty()) {
            request->collected = {blob, false, sees_inside_libpmix() && pmix_custom_has_foreign_client()};
        }
        return on_loop([=, request = std::move(request)] {
            join_collective(request, [=](const Result<Bytes>& result) { complete(callback, context, result); });
        });
    });
}

}  // namespace

void serve_fences(pmix_server_module_t& module) {
    module.fence_nb = fence;
}

}  // namespace pmix_custom::pmix
