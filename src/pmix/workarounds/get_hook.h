/* The agent defines pmix_server_get, libpmix's private function for a client's get, and so sees each get first. No
 * public call can answer one with the data of many ranks. It is C because libpmix's internal headers are. */
#pragma once

#include <pmix_server.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Either calls `reply` with `context` and returns true, or returns false and leaves the request to libpmix. */
/* NOLINTNEXTLINE(modernize-use-using) */
typedef bool (*pmix_custom_answerer)(const char* clients_nspace, pmix_rank_t client, const char* request, size_t bytes,
                                     pmix_modex_cbfunc_t reply, void* context);

/* Whether libpmix's own calls of that function come to us. They don't if it was linked with -Bsymbolic-functions. */
bool pmix_custom_sees_gets(void);

/* These two need that, and the same structures as internals.h does. */

/* Before libpmix starts. It runs on libpmix's thread, and only for clients whose release we know. */
void pmix_custom_answer_gets(pmix_custom_answerer answerer);

/* Whether some client is of another release. On libpmix's thread only. */
bool pmix_custom_has_foreign_client(void);

#ifdef __cplusplus
}
#endif
