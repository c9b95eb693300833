// A libpmix client that follows a script (see script.h). Any error or wrong value ends it with a message and code 1.
//
//   init, finalize
//   size                      print "RANK: rank R of SIZE"
//   abort=CODE[/TEXT]
//   put=KEY/BYTES             put and commit a value that depends on the rank, key and round
//   fence[=RANKS]             a fence without data, over RANKS or the whole job
//   collect[=RANKS]           a fence with data
//   ifence, icollect          the same without blocking; `wait` waits for all of them
//   subset                    a fence with data over the ranks whose bits are set in the round's number + 1
//   timed_fence=SECONDS       a fence with PMIX_TIMEOUT; prints its status
//   expect=KEY/BYTES[/RANKS]  check values that must be on this node already
//   fetch=KEY/BYTES[/RANKS]   check values, by direct modex if need be
//   refresh=KEY/BYTES[/RANKS] check values, which are asked for afresh
//   cached=KEY/BYTES[/RANKS]  check values that the client itself must have already
//   spawn=PROGRAM             spawn one process
//   probe=KEY/RANK[/NSPACE]   print the status of a get; RANK may be "undefined"
//
// The headers below add further verbs.
#include <semaphore.h>

#include "pmix_client.h"
#include "pmix_control.h"
#include "pmix_events.h"
#include "pmix_groups.h"
#include "pmix_names.h"
#include "pmix_queries.h"
#include "pmix_values.h"

static sem_t fences_done;
static int fences_open;

static void init(void) {
    require(PMIx_Init(&self, NULL, 0), "init");
    const pmix_proc_t job = peer(PMIX_RANK_WILDCARD);
    pmix_value_t* value = NULL;
    require(PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &value), "job size");
    job_size = value->data.uint32;
    free(value);
    sem_init(&fences_done, 0, 0);
}

struct datum {
    char key[PMIX_MAX_KEYLEN];
    pmix_byte_object_t value;
};

// The value is incompressible, so its size is what really travels.
static struct datum make_datum(const struct action* action, pmix_rank_t owner) {
    struct datum datum = {.value.size = number(action->arguments[1])};
    snprintf(datum.key, sizeof datum.key, "%s.%ld", action->arguments[0], action->round);
    uint64_t state = scramble(owner);
    for (const char* c = datum.key; *c; c++) state = scramble(state + *c);
    datum.value.bytes = allocate(datum.value.size, 1);
    for (size_t i = 0; i < datum.value.size; i++) datum.value.bytes[i] = (char)(state = scramble(state));
    return datum;
}

static void put(const struct action* action) {
    const struct datum datum = make_datum(action, self.rank);
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = datum.value};
    require(PMIx_Put(PMIX_GLOBAL, datum.key, &value), "put");
    require(PMIx_Commit(), "commit");
    free(datum.value.bytes);
}

// Without PMIX_IMMEDIATE a get falls back to direct modex, and would hide a fence that lost its data.
static void check_values(const struct action* action, const char* directive) {
    const pmix_info_t info = flag(directive ? directive : "");
    for (pmix_rank_t rank = 0; rank < job_size; rank++) {
        if (!list_has(action->arguments[2], rank)) continue;
        const struct datum wanted = make_datum(action, rank);
        const pmix_proc_t owner = peer(rank);
        char what[text_size];
        snprintf(what, sizeof what, "%s of rank %u", wanted.key, rank);
        pmix_value_t* got = NULL;
        require(PMIx_Get(&owner, wanted.key, directive ? &info : NULL, directive != NULL, &got), what);
        const bool same = got->type == PMIX_BYTE_OBJECT && got->data.bo.size == wanted.value.size &&
                          memcmp(got->data.bo.bytes, wanted.value.bytes, wanted.value.size) == 0;
        require(same ? PMIX_SUCCESS : PMIX_ERR_BAD_PARAM, what);
        free(wanted.value.bytes);
        free(got->data.bo.bytes);
        free(got);
    }
}

static void probe(const struct action* action) {
    const char* rank = action->arguments[1];
    pmix_proc_t owner = peer(strcmp(rank, "undefined") == 0 ? PMIX_RANK_UNDEF : number(rank));
    if (action->arguments[2]) snprintf(owner.nspace, sizeof owner.nspace, "%s", action->arguments[2]);
    pmix_value_t* value = NULL;
    const pmix_status_t status = PMIx_Get(&owner, action->arguments[0], NULL, 0, &value);
    printf("%u: %s\n", self.rank, outcome(status));
}

static void spawn(const char* program) {
    char* words[] = {(char*)program, NULL};
    const pmix_app_t app = {.cmd = words[0], .argv = words, .maxprocs = 1};
    pmix_nspace_t child;
    require(PMIx_Spawn(NULL, 0, &app, 1, child), "spawn");
}

static void on_fence_done(pmix_status_t status, void* members) {
    require(status, "non-blocking fence");
    free(members);
    sem_post(&fences_done);
}

static void fence(const char* ranks, bool collect, bool blocking) {
    static pmix_info_t info;  // outlives a non-blocking call
    if (!info.key[0]) info = flag(PMIX_COLLECT_DATA);
    size_t count = 0;
    pmix_proc_t* members = procs_in(ranks, &count);
    if (blocking) {
        require(PMIx_Fence(members, count, collect ? &info : NULL, collect), "fence");
        free(members);
        return;
    }
    fences_open++;
    const pmix_status_t status = PMIx_Fence_nb(members, count, collect ? &info : NULL, collect, on_fence_done, members);
    if (status != PMIX_SUCCESS) on_fence_done(status == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : status, members);
}

static void subset_fence(unsigned long bits) {
    char ranks[text_size] = "";
    int length = 0;
    for (unsigned rank = 0; bits != 0; rank++, bits >>= 1U) {
        if (bits & 1U) length += snprintf(ranks + length, sizeof ranks - length, "%s%u", length ? "," : "", rank);
    }
    if (list_has(ranks, self.rank)) fence(ranks, true, true);
}

static void timed_fence(int seconds) {
    pmix_info_t info = {0};
    PMIx_Info_load(&info, PMIX_TIMEOUT, &seconds, PMIX_INT);
    const pmix_status_t status = PMIx_Fence(NULL, 0, &info, 1);
    printf("%u: %s\n", self.rank, outcome(status));
}

static bool fence_verb(const struct action* action) {
    const char* argument = action->arguments[0];
    if (is(action, "fence") || is(action, "collect")) {
        fence(argument, is(action, "collect"), true);
    } else if (is(action, "ifence") || is(action, "icollect")) {
        fence(argument, is(action, "icollect"), false);
    } else if (is(action, "wait")) {
        while (fences_open > 0) fences_open -= sem_wait(&fences_done) == 0;
    } else if (is(action, "subset")) {
        subset_fence(action->round + 1);
    } else if (is(action, "timed_fence")) {
        timed_fence((int)number(argument));
    } else {
        return false;
    }
    return true;
}

static bool pmix_verb(const struct action* action) {
    if (is(action, "init")) {
        init();
    } else if (is(action, "finalize")) {
        require(PMIx_Finalize(NULL, 0), "finalize");
    } else if (is(action, "size")) {
        printf("%u: rank %u of %u\n", action->rank, self.rank, job_size);
    } else if (is(action, "abort")) {
        require(PMIx_Abort((int)number(action->arguments[0]), action->arguments[1], NULL, 0), "abort");
    } else if (is(action, "put")) {
        put(action);
    } else if (is(action, "expect") || is(action, "fetch")) {
        check_values(action, is(action, "expect") ? PMIX_IMMEDIATE : NULL);
    } else if (is(action, "refresh") || is(action, "cached")) {
        check_values(action, is(action, "refresh") ? PMIX_GET_REFRESH_CACHE : PMIX_OPTIONAL);
    } else if (is(action, "spawn")) {
        spawn(action->arguments[0]);
    } else if (is(action, "probe") && action->arguments[1]) {
        probe(action);
    } else {
        return fence_verb(action) || name_verb(action) || group_verb(action) || event_verb(action) ||
               query_verb(action) || control_verb(action) || value_verb(action);
    }
    return true;
}

int main(int argc, char** argv) {
    return run_script(argc, argv, pmix_verb);
}
