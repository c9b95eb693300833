#ifdef HAVE_PMIX_INTERNALS
#undef PACKAGE_VERSION
/* Private symbols are weak, so that the agent still loads with a libpmix that lacks them. It then uses none. */
#pragma weak pmix_list_item_t_class
#pragma weak pmix_server_globals
#include <src/include/pmix_config.h>

#include <src/server/pmix_server_ops.h>
#endif

#include <pmix.h>

#include "pmix/workarounds/internals.h"

#ifdef HAVE_PMIX_INTERNALS

const char* pmix_custom_headers_version(void) {
    return PMIX_VERSION;
}

bool pmix_custom_sizes_match(void) {
    return PMIX_CLASS(pmix_list_item_t)->cls_sizeof == sizeof(pmix_list_item_t);
}

bool pmix_custom_has_open_group(void) {
#if PMIX_VERSION_MAJOR >= 6
    return !pmix_list_is_empty(&pmix_server_globals.grp_collectives);
#else
    return false;
#endif
}

int pmix_custom_count_arrivals(const void* upcall_context) {
    pmix_server_trkr_t* tracker = NULL;
    PMIX_LIST_FOREACH(tracker, &pmix_server_globals.collectives, pmix_server_trkr_t) {
        if (tracker == upcall_context) return (int)pmix_list_get_size(&tracker->local_cbs);
    }
    return -1;
}

static enum pmix_custom_activity activity_of(pmix_cmd_t command) {
    switch (command) {
        case PMIX_FENCENB_CMD:
            return pmix_custom_fence;
        case PMIX_CONNECTNB_CMD:
            return pmix_custom_connect;
        case PMIX_DISCONNECTNB_CMD:
            return pmix_custom_disconnect;
        default:
            return pmix_custom_group;
    }
}

void pmix_custom_visit_arrivals(void (*visit)(const struct pmix_custom_arrival*, void* context), void* context) {
    pmix_server_trkr_t* tracker = NULL;
    PMIX_LIST_FOREACH(tracker, &pmix_server_globals.collectives, pmix_server_trkr_t) {
        if (tracker->host_called) continue;
        pmix_server_caddy_t* caller = NULL;
        PMIX_LIST_FOREACH(caller, &tracker->local_cbs, pmix_server_caddy_t) {
            const struct pmix_custom_arrival arrival = {tracker,       activity_of(tracker->type),     tracker->pcs,
                                                        tracker->npcs, caller->peer->info->pname.rank, caller->hdr.tag};
            visit(&arrival, context);
        }
    }

    /* Gets that wait for a commit. Those for a rank elsewhere are here too, and known to the host already. */
    pmix_dmdx_local_t* target = NULL;
    PMIX_LIST_FOREACH(target, &pmix_server_globals.local_reqs, pmix_dmdx_local_t) {
        pmix_dmdx_request_t* request = NULL;
        PMIX_LIST_FOREACH(request, &target->loc_reqs, pmix_dmdx_request_t) {
            const pmix_server_caddy_t* caller = request->cbdata;
            if (caller == NULL || caller->peer == NULL) continue;
            const struct pmix_custom_arrival arrival = {
                target, pmix_custom_get, &target->proc, 1, caller->peer->info->pname.rank, caller->hdr.tag};
            visit(&arrival, context);
        }
    }
}

#else

const char* pmix_custom_headers_version(void) {
    return NULL;
}

bool pmix_custom_sizes_match(void) {
    return false;
}

bool pmix_custom_has_open_group(void) {
    return false;
}

int pmix_custom_count_arrivals(const void* upcall_context) {
    (void)upcall_context;
    return -1;
}

void pmix_custom_visit_arrivals(void (*visit)(const struct pmix_custom_arrival*, void* context), void* context) {
    (void)visit;
    (void)context;
}

#endif
