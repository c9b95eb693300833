// Connect and disconnect. They only synchronise: the ranks then get each other's data by direct modex.
#include "pmix/collective_request.h"

namespace pmix_custom::pmix {
namespace {

template <Activity kind>
pmix_status_t synchronise(const pmix_proc_t* procs, size_t count, const pmix_info_t* info, size_t info_count,
                          pmix_op_cbfunc_t callback, void* context) {
    return upcall([&] {
        return on_loop([=, request = CollectiveRequest::from(kind, procs, count, {info, info_count}, context)] {
            join_collective(request,
                            [=](const Result<Bytes>& result) { complete(callback, context, status_of(result)); });
        });
    });
}

}  // namespace

void serve_connections(pmix_server_module_t& module) {
    module.connect = synchronise<Activity::connect>;
    module.disconnect = synchronise<Activity::disconnect>;
}

}  // namespace pmix_custom::pmix
