// Gets for which libpmix has no data.
#include "pmix/bridge.h"

namespace pmix_custom::pmix {
namespace {

pmix_status_t direct_modex(const pmix_proc_t* proc, const pmix_info_t* info, size_t count, pmix_modex_cbfunc_t callback,
                           void* context) {
    return upcall([&] {
        const auto process = process_of(*proc);
        const bool is_whole_step = proc->rank == PMIX_RANK_WILDCARD;
        if (!process || (process->rank >= max_ranks && !is_whole_step)) return PMIX_ERR_NOT_FOUND;
        const InfoView directives(info, count);
        const modex::Get wanted{process->step, is_whole_step ? std::nullopt : std::optional(process->rank),
                                directives.text(PMIX_REQUIRED_KEY).value_or(""), timeout_in(directives)};
        return on_loop([=] {
            // When we register a step, libpmix asks again for all that it has asked of it, but wants one answer each.
            if (!bridge().open_gets.insert(context).second) return;
            bridge().service.get(wanted, [=](const Result<Bytes>& data) {
                bridge().open_gets.erase(context);
                complete(callback, context, data);
            });
        });
    });
}

}  // namespace

void serve_direct_modex(pmix_server_module_t& module) {
    module.direct_modex = direct_modex;
}

}  // namespace pmix_custom::pmix
