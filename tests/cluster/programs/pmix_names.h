// Verbs of pmix_script:
//
//   publish=KEY/TEXT[/HOW]  HOW is a range (rank, node, step), "once" (until first read) or "mortal" (until we end)
//   lookup=KEY[/SECONDS]    print "KEY=TEXT from RANK", or why not; with SECONDS, wait that long for it
//   lookup_in=KEY/RANGE     the same at once, naming a range
//   unpublish=KEY
//
// A refusal is printed, and the script goes on.
#pragma once

#include "pmix_client.h"

static inline void publish(const char* key, const char* text, const char* how) {
    const pmix_data_range_t range = range_named(how);
    pmix_persistence_t persistence = equal(how, "once") ? PMIX_PERSIST_FIRST_READ : PMIX_PERSIST_SESSION;
    if (equal(how, "mortal")) persistence = PMIX_PERSIST_PROC;
    const pmix_info_t info[] = {info_of(key, text, PMIX_STRING), info_of(PMIX_RANGE, &range, PMIX_DATA_RANGE),
                                info_of(PMIX_PERSISTENCE, &persistence, PMIX_PERSIST)};
    print_if_failed(PMIx_Publish(info, 3), key);
}

static inline void lookup(const char* key, const pmix_info_t* directives, size_t count) {
    pmix_pdata_t name = {0};
    snprintf(name.key, sizeof name.key, "%s", key);
    const pmix_status_t status = PMIx_Lookup(&name, 1, directives, count);
    print_if_failed(status, key);
    if (status == PMIX_SUCCESS) printf("%u: %s=%s from %u\n", self.rank, key, name.value.data.string, name.proc.rank);
}

static inline bool name_verb(const struct action* action) {
    const char* key = action->arguments[0];
    if (is(action, "publish")) {
        publish(key, action->arguments[1], action->arguments[2]);
    } else if (is(action, "lookup")) {
        const int seconds = (int)number(action->arguments[1]);
        const pmix_info_t wait[] = {info_of(PMIX_WAIT, &(int){0}, PMIX_INT), info_of(PMIX_TIMEOUT, &seconds, PMIX_INT)};
        lookup(key, seconds ? wait : NULL, seconds ? 2 : 0);
    } else if (is(action, "lookup_in")) {
        const pmix_data_range_t range = range_named(action->arguments[1]);
        const pmix_info_t info = info_of(PMIX_RANGE, &range, PMIX_DATA_RANGE);
        lookup(key, &info, 1);
    } else if (is(action, "unpublish")) {
        print_if_failed(PMIx_Unpublish((char*[]){(char*)key, NULL}, NULL, 0), key);
    } else {
        return false;
    }
    return true;
}
