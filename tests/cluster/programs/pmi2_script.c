// A client of Slurm's libpmi2 that follows a script (see script.h). Its verbs:
//
//   init, fence, finalize, abort=TEXT
//   put=KEY/BYTES         put a value of that size, which depends on key, rank and round
//   expect=KEY/BYTES      check every rank's value
//   fill=COUNT            put that many values of the largest size
//   get=KEY, job=KEY      print "RANK: KEY=VALUE" from the key-value space, or from the job's attributes
//   node_put=KEY/VALUE, node_get=KEY, node_wait=KEY
//   publish=NAME/PORT, lookup=NAME, unpublish=NAME
//   facts, size           print what init said, or only "RANK: rank R of SIZE"
//   ring                  print its place in the ring, and its neighbours' ranks
//   spawn=COUNT/ACTION    start copies of itself that do init, ACTION and finalize, and leave them the key "gift"
//
// What fails or finds nothing prints "RANK: KEY failed" or "RANK: KEY unset"; where no test expects that, it exits.
#include <slurm/pmi2.h>

#include "script.h"

static const char* program;
static int spawned, size, own_rank, app_number;

static void must(bool succeeded, const struct action* action) {
    if (succeeded) return;
    fprintf(stderr, "%u: %s failed\n", action->rank, action->verb);
    _exit(script_error);
}

static void show(const struct action* action, int status, bool found, const char* value) {
    const bool good = status == PMI2_SUCCESS;
    printf("%u: %s%s%s\n", action->rank, action->arguments[0],
           !good   ? " failed"
           : found ? "="
                   : " unset",
           good && found ? value : "");
}

// It has every character that means something to the protocol.
static void make_entry(const struct action* action, unsigned rank, char* key, char* value) {
    static const char alphabet[] = "ab;;= \n\\";
    const long bytes = number(action->arguments[1]);
    snprintf(key, PMI2_MAX_KEYLEN, "%s-%u", action->arguments[0], rank);
    for (long i = 0; i < bytes; i++) value[i] = alphabet[scramble(scramble(rank + 1000 * action->round) + i) % 8];
    value[bytes] = '\0';
}

static bool key_space_verb(const struct action* action) {
    char key[PMI2_MAX_KEYLEN];
    char value[PMI2_MAX_VALLEN + 1] = "";
    char got[PMI2_MAX_VALLEN + 1] = "";
    int length = 0;
    if (is(action, "put")) {
        make_entry(action, action->rank, key, value);
        must(PMI2_KVS_Put(key, value) == PMI2_SUCCESS, action);
    } else if (is(action, "expect")) {
        for (int rank = 0; rank < size; rank++) {
            make_entry(action, rank, key, value);
            must(PMI2_KVS_Get(NULL, rank, key, got, sizeof got, &length) == PMI2_SUCCESS, action);
            must(strcmp(got, value) == 0, action);
        }
    } else if (is(action, "fill")) {
        memset(value, 'x', PMI2_MAX_VALLEN);
        for (long i = 0; i < number(action->arguments[0]); i++) {
            snprintf(key, sizeof key, "fill-%u-%ld", action->rank, i);
            must(PMI2_KVS_Put(key, value) == PMI2_SUCCESS, action);
        }
    } else if (is(action, "get")) {
        show(action, PMI2_KVS_Get(NULL, PMI2_ID_NULL, action->arguments[0], got, sizeof got, &length), true, got);
    } else if (is(action, "fence")) {
        must(PMI2_KVS_Fence() == PMI2_SUCCESS, action);
    } else {
        return false;
    }
    return true;
}

static bool named_value_verb(const struct action* action) {
    const char* key = action->arguments[0];
    char value[PMI2_MAX_VALLEN + 1] = "";
    int found = 0;
    if (is(action, "job")) {
        const int status = PMI2_Info_GetJobAttr(key, value, sizeof value, &found);
        show(action, status, found, value);
    } else if (is(action, "node_get") || is(action, "node_wait")) {
        const int status = PMI2_Info_GetNodeAttr(key, value, sizeof value, &found, is(action, "node_wait"));
        show(action, status, found, value);
    } else if (is(action, "node_put")) {
        must(PMI2_Info_PutNodeAttr(key, action->arguments[1]) == PMI2_SUCCESS, action);
    } else if (is(action, "publish")) {
        show(action, PMI2_Nameserv_publish(key, NULL, action->arguments[1]), true, "published");
    } else if (is(action, "lookup")) {
        show(action, PMI2_Nameserv_lookup(key, NULL, value, sizeof value), true, value);
    } else if (is(action, "unpublish")) {
        show(action, PMI2_Nameserv_unpublish(key, NULL), true, "unpublished");
    } else {
        return false;
    }
    return true;
}

static void ring(const struct action* action) {
    char own[16];
    char left[16];
    char right[16];
    int place = -1;
    int places = -1;
    snprintf(own, sizeof own, "%u", action->rank);
    must(PMIX_Ring(own, &place, &places, left, right, sizeof left) == PMI2_SUCCESS, action);
    printf("%u: place %d of %d, between %s and %s\n", action->rank, place, places, left, right);
}

static void spawn(const struct action* action) {
    const char* arguments[] = {"init", action->arguments[1], "finalize"};
    const char** argument_lists[] = {arguments};
    int argument_count = 3;
    const int count = (int)number(action->arguments[0]);
    char value[32];
    snprintf(value, sizeof value, "round %ld", action->round);
    const struct MPID_Info gift = {.key = "gift", .value = value};
    const struct MPID_Info* preput[] = {&gift};
    char job[PMI2_MAX_VALLEN] = "";
    int errors[64];
    const int status = PMI2_Job_Spawn(1, &program, &argument_count, argument_lists, &count, NULL, NULL, 1, preput, job,
                                      sizeof job, errors);
    must(status == PMI2_SUCCESS && job[0], action);
}

static bool pmi2_verb(const struct action* action) {
    if (is(action, "init")) {
        must(PMI2_Init(&spawned, &size, &own_rank, &app_number) == PMI2_SUCCESS, action);
    } else if (is(action, "finalize")) {
        must(PMI2_Finalize() == PMI2_SUCCESS, action);
    } else if (is(action, "abort")) {
        PMI2_Abort(1, action->arguments[0]);
    } else if (is(action, "facts")) {
        printf("%u: rank %d of %d, app %d, spawned %d\n", action->rank, own_rank, size, app_number, spawned);
    } else if (is(action, "size")) {
        printf("%u: rank %d of %d\n", action->rank, own_rank, size);
    } else if (is(action, "ring")) {
        ring(action);
    } else if (is(action, "spawn")) {
        spawn(action);
    } else {
        return key_space_verb(action) || named_value_verb(action);
    }
    return true;
}

int main(int argc, char** argv) {
    program = argv[0];
    return run_script(argc, argv, pmi2_verb);
}
