// For each fence that collects data, libpmix 4.2 to 5.0 copies the local ranks' values twice, and loses the first copy.
// So we keep a reference to the values of each such copy. libpmix is done with one copy before it makes the next, and
// a value that it still refers to by then has been lost.
//
// libpmix also loses a buffer for each rank that has values. So in a fence within the node, whose blob nobody stores,
// a rank has none but its qualified ones, which the short cut must see.
#include <pmix_version.h>

#include "pmix/workarounds/repairs.h"

#if defined HAVE_PMIX_INTERNALS && PMIX_VERSION_MAJOR < 6
#undef PACKAGE_VERSION
#pragma weak pmix_globals
#pragma weak pmix_server_globals
#include <src/include/pmix_config.h>

#include <src/include/pmix_globals.h>
#include <src/mca/gds/gds.h>
#include <src/server/pmix_server_ops.h>

#define FIRST_TO_NAME_A_PEER 0x00050007
#if PMIX_NUMERIC_VERSION >= FIRST_TO_NAME_A_PEER
#define AND_PEER(peer) peer,
#else
#define AND_PEER(peer)
#endif

// Only libpmix's thread uses these.
static pmix_gds_base_module_fetch_fn_t fetch_as_libpmix;
static pmix_kval_t** last_copy;
static size_t last_count;

// libpmix collects a fence's values after its last rank has arrived, and before it calls the host.
static bool is_collecting_local_fence(void) {
    pmix_server_trkr_t* fence = NULL;
    PMIX_LIST_FOREACH(fence, &pmix_server_globals.collectives, pmix_server_trkr_t) {
        if (fence->type == PMIX_FENCENB_CMD && fence->local && !fence->host_called &&
            pmix_list_get_size(&fence->local_cbs) == fence->nlocal) {
            return true;
        }
    }
    return false;
}

static void keep_qualified(pmix_list_t* values) {
    pmix_kval_t* value = NULL;
    pmix_kval_t* next = NULL;
    PMIX_LIST_FOREACH_SAFE(value, next, values, pmix_kval_t) {
        if (strcmp(value->key, "pmix.qual.val") == 0) continue;
        pmix_list_remove_item(values, &value->super);
        PMIX_RELEASE(value);
    }
}

static void release_last_copy(void) {
    for (size_t i = 0; i < last_count; i++) {
        pmix_kval_t* value = last_copy[i];
        value->super.super.obj_reference_count = 1;
        PMIX_RELEASE(value);
    }
    free(last_copy);
    last_copy = NULL;
    last_count = 0;
}

static pmix_status_t fetch(AND_PEER(struct pmix_peer_t* peer) const pmix_proc_t* proc, pmix_scope_t scope, bool copy,
                           const char* key, pmix_info_t* qualifiers, size_t count, pmix_list_t* found) {
    const bool is_whole_copy = scope == PMIX_REMOTE && copy && key == NULL && pmix_list_is_empty(found);
    const bool is_for_local_fence = is_whole_copy && is_collecting_local_fence();
    if (is_for_local_fence && !pmix_custom_short_cut_is_open()) return PMIX_ERR_NOT_FOUND;
    const pmix_status_t status = fetch_as_libpmix(AND_PEER(peer) proc, scope, copy, key, qualifiers, count, found);
    if (!is_whole_copy || status != PMIX_SUCCESS) return status;
    if (is_for_local_fence) {
        keep_qualified(found);
        if (pmix_list_is_empty(found)) return PMIX_ERR_NOT_FOUND;
    }

    release_last_copy();
    last_copy = calloc(pmix_list_get_size(found) + 1, sizeof(pmix_kval_t*));
    pmix_kval_t* value = NULL;
    PMIX_LIST_FOREACH(value, found, pmix_kval_t) {
        // A value that the table itself holds is no copy.
        if (last_copy == NULL || value->super.super.obj_reference_count != 1) continue;
        PMIX_RETAIN(value);
        last_copy[last_count++] = value;
    }
    return status;
}

void pmix_custom_stop_collect_leak(int loaded_release) {
    // A debugging build asserts that a value which is freed is on no list.
    if (PMIX_ENABLE_DEBUG || (loaded_release >= FIRST_TO_NAME_A_PEER) != (PMIX_NUMERIC_VERSION >= FIRST_TO_NAME_A_PEER))
        return;
    pmix_gds_base_module_t* table = pmix_globals.mypeer->nptr->compat.gds;
    fetch_as_libpmix = table->fetch;
    table->fetch = fetch;
}

#else

void pmix_custom_stop_collect_leak(int loaded_release) {
    (void)loaded_release;
}

#endif
