// Answers a client's get from the values that the agent keeps, before libpmix sees it.
#include "pmix/bridge.h"
#include "pmix/workarounds/get_hook.h"
#include "pmix/workarounds/packing.h"

namespace pmix_custom::pmix {
namespace {

bool answer_get(const char* clients_nspace, pmix_rank_t client, const char* request, size_t bytes,
                pmix_modex_cbfunc_t reply, void* context) {
    return PMIX_SUCCESS == upcall([&] {
               static const std::string own = namespace_of(own_step().id);
               const auto get = unpack_get({request, bytes});
               if (!get || get->nspace != own || clients_nspace != own) return PMIX_ERR_NOT_FOUND;
               const std::vector<modex::Parcel> parcels = kept_values().answer(client, get->rank, get->key);
               if (parcels.empty()) return PMIX_ERR_NOT_FOUND;
               complete(reply, context, Bytes(pack_reply(own, parcels)));
               return PMIX_SUCCESS;
           });
}

}  // namespace

void answer_gets_first() {
    pmix_custom_answer_gets(answer_get);
}

}  // namespace pmix_custom::pmix
