// Verbs of pmix_script:
//
//   query=KEY[/PSET]  print a line of JSON with our "rank", "namespace" and "pid", the "status" and any "answer"
//   show=KEY/RANK[/NSPACE]  print a line of JSON with our "rank" and the "answer" to a get; RANK may be "job" or "self"
//   resolve           print a line of JSON with our "rank", the "peers" of each node by its name, and MPICH's "map"
//   insist=KEY        print the status of a fence that requires this directive
//
// A `|` in PSET stands for a slash.
#pragma once

#include "pmix_client.h"

static inline void print_array(const pmix_data_array_t* array) {
    printf("[");
    for (size_t i = 0; i < array->size; i++) {
        printf("%s", i ? ", " : "");
        if (array->type == PMIX_PROC) {
            printf("%u", ((const pmix_proc_t*)array->array)[i].rank);
        } else if (array->type == PMIX_PROC_INFO) {
            const pmix_proc_info_t* row = (const pmix_proc_info_t*)array->array + i;
            printf("[%u, \"%s\", %d]", row->proc.rank, row->hostname, row->pid);
        }
    }
    printf("]");
}

static inline void print_answer(const pmix_value_t* value) {
    if (value && value->type == PMIX_STRING) {
        printf("\"%s\"", value->data.string ? value->data.string : "");
    } else if (value && value->type == PMIX_SIZE) {
        printf("%zu", value->data.size);
    } else if (value && value->type == PMIX_UINT16) {
        printf("%u", value->data.uint16);
    } else if (value && value->type == PMIX_BOOL) {
        printf("%s", value->data.flag ? "true" : "false");
    } else if (value && (value->type == PMIX_UINT32 || value->type == PMIX_PROC_RANK)) {
        printf("%u", value->data.uint32);
    } else if (value && value->type == PMIX_DATA_ARRAY) {
        print_array(value->data.darray);
    } else {
        printf("null");
    }
}

static inline void resolve(void) {
    char* nodes = NULL;
    require(PMIx_Resolve_nodes(self.nspace, &nodes), "resolving the nodes");
    printf("{\"rank\": %u, \"peers\": {", self.rank);
    for (char *rest = nodes, *node = NULL; (node = strsep(&rest, ","));) {
        pmix_data_array_t peers = {.type = PMIX_PROC};
        require(PMIx_Resolve_peers(node, self.nspace, (pmix_proc_t**)&peers.array, &peers.size), node);
        printf("%s\"%s\": ", node == nodes ? "" : ", ", node);
        print_array(&peers);
    }
    const pmix_proc_t job = peer(PMIX_RANK_WILDCARD);
    pmix_value_t* map = NULL;
    printf("}, \"map\": ");
    print_answer(PMIx_Get(&job, PMIX_ANL_MAP, NULL, 0, &map) == PMIX_SUCCESS ? map : NULL);
    puts("}");
}

static inline void query(const struct action* action) {
    char* keys[] = {(char*)action->arguments[0], NULL};
    pmix_info_t qualifier = info_of(PMIX_NSPACE, self.nspace, PMIX_STRING);
    if (action->arguments[1]) {
        qualifier = info_of(PMIX_PSET_NAME, action->arguments[1], PMIX_STRING);
        for (char* bar = qualifier.value.data.string; (bar = strchr(bar, '|'));) *bar = '/';
    }
    pmix_query_t question = {.keys = keys, .qualifiers = &qualifier, .nqual = 1};
    pmix_info_t* results = NULL;
    size_t count = 0;
    const pmix_status_t status = PMIx_Query_info(&question, 1, &results, &count);
    printf("{\"rank\": %u, \"namespace\": \"%s\", \"pid\": %d, \"status\": \"%s\", \"answer\": ", self.rank,
           self.nspace, getpid(), outcome(status));
    print_answer(find(results, count, keys[0]));
    puts("}");
}

static inline void show(const struct action* action) {
    const char* rank = action->arguments[1];
    pmix_proc_t owner = self;
    if (strcmp(rank, "self") != 0) owner.rank = strcmp(rank, "job") == 0 ? PMIX_RANK_WILDCARD : number(rank);
    if (action->arguments[2]) snprintf(owner.nspace, sizeof owner.nspace, "%s", action->arguments[2]);
    pmix_value_t* value = NULL;
    printf("{\"rank\": %u, \"answer\": ", self.rank);
    print_answer(PMIx_Get(&owner, action->arguments[0], NULL, 0, &value) == PMIX_SUCCESS ? value : NULL);
    puts("}");
}

static inline void insist_on(const char* key) {
    pmix_info_t directive = flag(key);
    directive.flags |= PMIX_INFO_REQD;
    printf("%u: %s\n", self.rank, outcome(PMIx_Fence(NULL, 0, &directive, 1)));
}

static inline bool query_verb(const struct action* action) {
    if (is(action, "query")) {
        query(action);
    } else if (is(action, "show") && action->arguments[1]) {
        show(action);
    } else if (is(action, "insist")) {
        insist_on(action->arguments[0]);
    } else if (is(action, "resolve")) {
        resolve();
    } else {
        return false;
    }
    return true;
}
