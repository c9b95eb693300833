// The calls between the rest of the agent and the repairs in collect_leak.c, lost_clients.c and store_repairs.c.
#pragma once

#ifdef __cplusplus
extern "C" {
#else
#include <stdbool.h>
#endif

// All of these calls are for libpmix's thread.

// Call this once, before any client exists, and only if internals.h may be used. The release is a number such as
// 0x050007.
void pmix_custom_stop_collect_leak(int loaded_release);

// From now on a collective that loses a client comes to the host. Only if internals.h may be used.
void pmix_custom_take_over_losses(void);

// False if libpmix has called its own functions instead of ours, as one that is linked with -Bsymbolic does.
bool pmix_custom_store_is_repaired(void);

// Clients no longer find the values that have come from this step's other nodes, and so ask for them anew.
void pmix_custom_outdate_other_nodes(void);

// The agent defines these two.
bool pmix_custom_short_cut_is_open(void);
// Another step's entries are left alone, since they go when that step is forgotten.
bool pmix_custom_is_own_step(const char* nspace);

#ifdef __cplusplus
}
#endif
