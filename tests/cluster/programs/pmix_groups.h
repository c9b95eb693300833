// Verbs of pmix_script:
//
//   group=NAME/RANKS  construct a group, and print "NAME.ROUND CONTEXT_ID"
//   ungroup=NAME
#pragma once

#include "pmix_client.h"

static inline void construct_group(const char* name, const char* ranks) {
    size_t count = 0;
    pmix_proc_t* members = procs_in(ranks, &count);
    const pmix_info_t info = flag(PMIX_GROUP_ASSIGN_CONTEXT_ID);
    pmix_info_t* results = NULL;
    size_t result_count = 0;
    require(PMIx_Group_construct(name, members, count, &info, 1, &results, &result_count), name);
    free(members);
    const pmix_value_t* id = find(results, result_count, PMIX_GROUP_CONTEXT_ID);
    if (id && id->type == PMIX_SIZE) {
        printf("%u: %s %zu\n", self.rank, name, id->data.size);
    } else {
        require(PMIX_ERR_NOT_FOUND, "context id");
    }
}

static inline bool group_verb(const struct action* action) {
    if (!is(action, "group") && !is(action, "ungroup")) return false;
    char name[PMIX_MAX_NSLEN];
    snprintf(name, sizeof name, "%s.%ld", action->arguments[0], action->round);
    if (is(action, "group")) {
        construct_group(name, action->arguments[1]);
    } else {
        require(PMIx_Group_destruct(name, NULL, 0), name);
    }
    return true;
}
