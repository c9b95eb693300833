// Verbs of pmix_script:
//
//   log=CHANNEL/TEXT              CHANNEL is a key such as pmix.log.stderr
//   signal=NUMBER/RANKS[/NSPACE]  through PMIx_Job_control, as are the next two
//   terminate[=RANKS]
//   checkpoint
//   allocate                      ask for one more node
//
// A refusal is printed, and the script goes on.
#pragma once

#include "pmix_client.h"

static inline pmix_status_t control(pmix_info_t directive, const char* ranks, const char* nspace) {
    size_t count = 0;
    pmix_proc_t* targets = procs_in(ranks, &count);
    for (size_t i = 0; nspace && i < count; i++) snprintf(targets[i].nspace, sizeof targets[i].nspace, "%s", nspace);
    pmix_info_t* results = NULL;
    size_t result_count = 0;
    const pmix_status_t status = PMIx_Job_control(targets, count, &directive, 1, &results, &result_count);
    free(targets);
    return status;
}

static inline bool control_verb(const struct action* action) {
    const char* const* arguments = action->arguments;
    pmix_status_t status = PMIX_SUCCESS;
    if (is(action, "log")) {
        char line[text_size];
        snprintf(line, sizeof line, "%s\n", arguments[1]);
        const pmix_info_t entry = info_of(arguments[0], line, PMIX_STRING);
        status = PMIx_Log(&entry, 1, NULL, 0);
    } else if (is(action, "signal")) {
        const int signal_number = (int)number(arguments[0]);
        status = control(info_of(PMIX_JOB_CTRL_SIGNAL, &signal_number, PMIX_INT), arguments[1], arguments[2]);
    } else if (is(action, "terminate")) {
        status = control(flag(PMIX_JOB_CTRL_TERMINATE), arguments[0], NULL);
    } else if (is(action, "checkpoint")) {
        status = control(info_of(PMIX_JOB_CTRL_CHECKPOINT, "now", PMIX_STRING), NULL, NULL);
    } else if (is(action, "allocate")) {
        pmix_info_t nodes = info_of(PMIX_ALLOC_NUM_NODES, &(uint64_t){1}, PMIX_UINT64);
        status = PMIx_Allocation_request(PMIX_ALLOC_EXTEND, &nodes, 1, &(pmix_info_t*){NULL}, &(size_t){0});
    } else {
        return false;
    }
    print_if_failed(status, action->verb);
    return true;
}
