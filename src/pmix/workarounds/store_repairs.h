// The calls between store_repairs.c and the rest of the agent. Only libpmix's thread makes them.
#pragma once

#ifdef __cplusplus
extern "C" {
#else
#include <stdbool.h>
#endif

// False if libpmix has called its own functions instead of ours, as one that is linked with -Bsymbolic does.
bool pmix_custom_store_is_repaired(void);

// Clients no longer find the values that have come from this step's other nodes, and so ask for them anew.
void pmix_custom_outdate_other_nodes(void);

// The agent defines this one. Another step's entries are left alone, since they go when that step is forgotten.
bool pmix_custom_is_own_step(const char* nspace);

#ifdef __cplusplus
}
#endif
