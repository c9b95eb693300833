// What the verbs of pmix_script share.
#pragma once

#include <pmix.h>

#include "script.h"

static pmix_proc_t self;
static uint32_t job_size;

// libpmix's own words differ between its releases.
static inline const char* outcome(pmix_status_t status) {
    switch (status) {
        case PMIX_SUCCESS:
        case PMIX_OPERATION_SUCCEEDED:
            return "ok";
        case PMIX_ERR_NOT_FOUND:
            return "not found";
        case PMIX_ERR_TIMEOUT:
            return "timed out";
        case PMIX_ERR_NOT_SUPPORTED:
            return "not supported";
        case PMIX_ERR_NO_PERMISSIONS:
            return "not permitted";
        case PMIX_ERR_DUPLICATE_KEY:
            return "duplicate";
        default:
            return PMIx_Error_string(status);
    }
}

static inline void require(pmix_status_t status, const char* what) {
    if (status == PMIX_SUCCESS) return;
    fprintf(stderr, "%u: %s: %s\n", self.rank, what, outcome(status));
    _exit(1);
}

static inline void print_if_failed(pmix_status_t status, const char* what) {
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        printf("%u: %s %s\n", self.rank, what, outcome(status));
}

static inline void* allocate(size_t count, size_t size) {
    void* memory = calloc(count + 1, size);
    if (!memory) abort();
    return memory;
}

static inline bool equal(const char* text, const char* word) {
    return text && strcmp(text, word) == 0;
}

static inline pmix_proc_t peer(pmix_rank_t rank) {
    pmix_proc_t proc = self;
    proc.rank = rank;
    return proc;
}

// NULL for a missing list, which libpmix takes as the whole job.
static inline pmix_proc_t* procs_in(const char* ranks, size_t* count) {
    *count = 0;
    if (!ranks) return NULL;
    pmix_proc_t* procs = allocate(job_size, sizeof *procs);
    for (pmix_rank_t rank = 0; rank < job_size; rank++) {
        if (list_has(ranks, rank)) procs[(*count)++] = peer(rank);
    }
    return procs;
}

static inline pmix_info_t info_of(const char* key, const void* value, pmix_data_type_t type) {
    pmix_info_t info = {0};
    PMIx_Info_load(&info, key, value, type);
    return info;
}

static inline pmix_info_t flag(const char* key) {
    return info_of(key, &(bool){true}, PMIX_BOOL);
}

static inline const pmix_value_t* find(const pmix_info_t* info, size_t count, const char* key) {
    for (size_t i = 0; i < count; i++) {
        if (equal(info[i].key, key)) return &info[i].value;
    }
    return NULL;
}

// "rank", "node" or "step". Anything else is the whole job.
static inline pmix_data_range_t range_named(const char* name) {
    if (equal(name, "rank")) return PMIX_RANGE_PROC_LOCAL;
    if (equal(name, "node")) return PMIX_RANGE_LOCAL;
    return equal(name, "step") ? PMIX_RANGE_NAMESPACE : PMIX_RANGE_SESSION;
}
