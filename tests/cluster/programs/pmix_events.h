// Verbs of pmix_script:
//
//   listen             from now on print "heard TEXT from RANK" for others' notify, and "RANK died" for a death
//   notify=TEXT/RANGE  RANGE is node, step or job
//   hear               wait until one more event has been printed
#pragma once

#include <semaphore.h>

#include "pmix_client.h"

enum { harmless_event = PMIX_EXTERNAL_ERR_BASE - 1 };

static sem_t events_heard;

static inline void on_event(size_t handler, pmix_status_t code, const pmix_proc_t* source, pmix_info_t* info,
                            size_t count, pmix_info_t* results, size_t result_count,
                            pmix_event_notification_cbfunc_fn_t done, void* context) {
    (void)handler, (void)results, (void)result_count;
    const pmix_value_t* text = find(info, count, "test.text");
    const pmix_value_t* dead = find(info, count, PMIX_EVENT_AFFECTED_PROC);
    if (code != harmless_event) {
        printf("%u: %d died\n", self.rank, dead ? (int)dead->data.proc->rank : -1);
        sem_post(&events_heard);
    } else if (source->rank != self.rank || !equal(source->nspace, self.nspace)) {
        printf("%u: heard %s from %u\n", self.rank, text ? text->data.string : "nothing", source->rank);
        sem_post(&events_heard);
    }
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

static inline bool event_verb(const struct action* action) {
    if (is(action, "listen")) {
        static pmix_status_t codes[] = {harmless_event, PMIX_ERR_PROC_ABORTED_BY_SIG, PMIX_ERR_PROC_TERM_WO_SYNC};
        sem_init(&events_heard, 0, 0);
        const pmix_status_t handler = PMIx_Register_event_handler(codes, 3, NULL, 0, on_event, NULL, NULL);
        require(handler < 0 ? handler : PMIX_SUCCESS, "listen");
    } else if (is(action, "notify")) {
        static pmix_info_t kept[16];  // libpmix may use each for a while after it returns
        static size_t sent;
        pmix_info_t* info = &kept[sent++ % (sizeof kept / sizeof *kept)];
        *info = info_of("test.text", action->arguments[0], PMIX_STRING);
        const pmix_data_range_t range = range_named(action->arguments[1]);
        print_if_failed(PMIx_Notify_event(harmless_event, &self, range, info, 1, NULL, NULL), "notify");
    } else if (is(action, "hear")) {
        while (sem_wait(&events_heard) != 0) continue;
    } else {
        return false;
    }
    return true;
}
