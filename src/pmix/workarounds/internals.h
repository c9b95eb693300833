/* The one place that looks inside libpmix, read-only, through the headers that it installs for its own launcher.
 * Until every local rank has joined a fence, libpmix tells its host nothing, so this is the only way to learn that a
 * rank is waiting for a neighbour who will never come. It is C because those headers are. */
#pragma once

#include <pmix_common.h>

#ifdef __cplusplus
extern "C" {
#endif

enum pmix_custom_activity {
    pmix_custom_fence,
    pmix_custom_connect,
    pmix_custom_disconnect,
    pmix_custom_group,
    pmix_custom_get
};

struct pmix_custom_arrival {
    const void* wait; /* the same for all who have arrived at one wait, and who are reported one after another */
    enum pmix_custom_activity activity;
    const pmix_proc_t* awaited;
    size_t awaited_count;
    pmix_rank_t rank;
    uint32_t request; /* that rank's count of its requests */
};

/* That of the headers that we were built with, or NULL if there were none. */
const char* pmix_custom_headers_version(void);

/* Whether the loaded library's list items are as large as our headers say. A debugging build's are larger. */
bool pmix_custom_sizes_match(void);

/* The rest may be called only if those two show that the structures are the same. */

/* How many local ranks are in the collective that an upcall with this context is about, or -1 if that is unknown.
 * libpmix stops counting a rank that it has lost, and does not always say so. On libpmix's thread only. */
int pmix_custom_count_arrivals(const void* upcall_context);

/* Reports each local rank that is in a wait of which the host has not been told. On libpmix's thread only. */
void pmix_custom_visit_arrivals(void (*visit)(const struct pmix_custom_arrival*, void* context), void* context);

/* libpmix 6 keeps group operations in a list of their own, whose items are in no header. On libpmix's thread only. */
bool pmix_custom_has_open_group(void);

#ifdef __cplusplus
}
#endif
