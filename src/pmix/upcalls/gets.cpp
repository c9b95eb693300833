// Gets: those that the short cut answers before libpmix sees them, and those for which libpmix has no data.
#include "pmix/bridge.h"
#include "pmix/workarounds/get_hook.h"
#include "pmix/workarounds/other_releases.h"
#include "pmix/workarounds/packing.h"
#include "pmix/workarounds/repairs.h"
#include "quirks/mpich.h"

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
        // When we register a step, libpmix asks again for all that it has asked of it, but wants one answer each.
        if (!open_gets().add(context, wanted.step)) return PMIX_SUCCESS;
        return on_loop([=] {
            bridge().service.get(wanted, [=](const Result<Bytes>& data) {
                open_gets().remove(context);
                check_fetched_value(wanted, data);
                complete(callback, context, data);
            });
        });
    });
}

// The answer that libpmix would give if it had the short cut's values, or nothing if it is to answer by itself. Of the
// directives only the scope bears on that. The client applies the others when it looks into the reply.
std::optional<Result<Bytes>> answer_from_short_cut(Rank client, const GetRequest& get) {
    const int64_t scope = get.directives.view().number(PMIX_DATA_SCOPE).value_or(PMIX_SCOPE_UNDEF);
    const auto rank = get.rank == PMIX_RANK_UNDEF && !get.key.empty() ? short_cut().owner_of(get.key) : get.rank;
    if (!rank || *rank >= own_step().layout.size() || scope == PMIX_INTERNAL) return std::nullopt;
    if (own_step().layout.node_of(*rank) == own_step().self) {
        if (scope == PMIX_REMOTE) return std::nullopt;
    } else if (scope == PMIX_LOCAL) {
        if (get.key.empty() || !short_cut().values_with(*rank, get.key)) return std::nullopt;
        return fail(Errc::not_found, "it is outside that scope");
    }
    const std::vector<modex::PackedRank> ranks = short_cut().answer(client, *rank, get.key);
    if (ranks.empty()) return std::nullopt;
    return pack_reply(get.nspace, ranks);
}

// Nothing if libpmix is to answer. Most requests are not unpacked while the short cut has no values.
std::optional<Result<Bytes>> answer_to(Rank client, std::string_view request) {
    if (!short_cut().has_values() && !mpich::may_name_hydras_key(request)) return std::nullopt;
    const auto get = unpack_get(request);
    if (!get || !pmix_custom_is_own_step(get->nspace.c_str())) return std::nullopt;
    if (get->rank == PMIX_RANK_UNDEF && mpich::is_hydras_key(get->key))
        return fail(Errc::not_found, "there is no Hydra");
    return answer_from_short_cut(client, *get);
}

bool answer_get(const char* clients_nspace, pmix_rank_t client, const char* request, size_t bytes,
                pmix_modex_cbfunc_t reply, void* context) {
    const pmix_status_t status = upcall([&] {
        const auto answer =
            pmix_custom_is_own_step(clients_nspace) ? answer_to(client, {request, bytes}) : std::nullopt;
        if (answer) complete(reply, context, *answer);
        return answer ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND;
    });
    return status == PMIX_SUCCESS;
}

}  // namespace

void answer_gets_first() {
    pmix_custom_answer_gets(answer_get);
}

void serve_direct_modex(pmix_server_module_t& module) {
    module.direct_modex = direct_modex;
}

}  // namespace pmix_custom::pmix
