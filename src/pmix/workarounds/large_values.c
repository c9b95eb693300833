// libpmix 4's shared store keeps values in segments of 4 MiB, and the server aborts on one that does not fit. So the
// agent defines the two private functions through which values enter that store, and puts a large one in the server's
// own table instead. A client that misses a value in the store asks the server for it.
#define _GNU_SOURCE 1  // for RTLD_NEXT
#include <dlfcn.h>
#include <pmix_version.h>

#if defined HAVE_PMIX_INTERNALS && PMIX_VERSION_MAJOR == 4
#undef PACKAGE_VERSION
#include <src/include/pmix_config.h>

#include <src/include/pmix_globals.h>
#include <src/mca/bfrops/bfrops.h>
#include <src/mca/gds/gds.h>

#define EXPORTED __attribute__((visibility("default")))
// The library need not be the one that we were built with, so its functions are looked up when they are needed.
#define LIBPMIXS(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

// libpmix installs no header for these.
typedef pmix_status_t (*rank_storer)(void* store, pmix_proc_t*, int key_format, char** keys, pmix_buffer_t* values);
EXPORTED pmix_status_t pmix_gds_base_store_modex(void* nspace, pmix_buffer_t*, void* store, rank_storer, void* fence);
EXPORTED pmix_status_t pmix_common_dstor_store(void* store, const pmix_proc_t*, pmix_scope_t, pmix_kval_t*);
pmix_status_t pmix_common_dstor_fetch(void* store, const pmix_proc_t*, pmix_scope_t, bool copy, const char* key,
                                      pmix_info_t* qualifiers, size_t count, pmix_list_t* found);
pmix_status_t pmix_gds_base_modex_unpack_kval(int key_format, pmix_buffer_t*, char** keys, pmix_kval_t*);
enum { keys_in_full = 0 };

// A segment has a few words of its own, and a value takes a few more.
static const size_t largest_bytes = (4U << 20U) - 4096;

static bool is_large(pmix_kval_t* value) {
    pmix_buffer_t packed;
    pmix_status_t status = PMIX_SUCCESS;
    PMIX_CONSTRUCT(&packed, pmix_buffer_t);
    PMIX_BFROPS_PACK(status, pmix_globals.mypeer, &packed, value, 1, PMIX_KVAL);
    const bool large = status == PMIX_SUCCESS && packed.bytes_used > largest_bytes;
    PMIX_DESTRUCT(&packed);
    return large;
}

static pmix_status_t store_in_table(const pmix_proc_t* proc, pmix_scope_t scope, pmix_kval_t* value) {
    pmix_status_t status = PMIX_SUCCESS;
    PMIX_GDS_STORE_KV(status, pmix_globals.mypeer, proc, scope, value);
    return status;
}

// A commit, or the reply of another node. The store can't forget a key, so one that it has can't take a large value.
pmix_status_t pmix_common_dstor_store(void* store, const pmix_proc_t* proc, pmix_scope_t scope, pmix_kval_t* value) {
    static __typeof__(&pmix_common_dstor_store) libpmixs;
    if (libpmixs == NULL) libpmixs = LIBPMIXS(pmix_common_dstor_store);
    if (!is_large(value)) return libpmixs(store, proc, scope, value);

    pmix_list_t found;
    PMIX_CONSTRUCT(&found, pmix_list_t);
    const pmix_status_t lookup =
        LIBPMIXS(pmix_common_dstor_fetch)(store, proc, scope, true, value->key, NULL, 0, &found);
    PMIX_LIST_DESTRUCT(&found);
    return lookup == PMIX_SUCCESS ? PMIX_ERR_OUT_OF_RESOURCE : store_in_table(proc, scope, value);
}

static rank_storer store_rank_as_libpmix;  // on libpmix's thread only

static pmix_status_t store_rank(void* store, pmix_proc_t* proc, int key_format, char** keys, pmix_buffer_t* values) {
    if (values->bytes_used <= largest_bytes) return store_rank_as_libpmix(store, proc, key_format, keys, values);

    pmix_buffer_t small_values;
    PMIX_CONSTRUCT(&small_values, pmix_buffer_t);
    small_values.type = values->type;
    pmix_status_t status = PMIX_SUCCESS;
    while (status == PMIX_SUCCESS) {
        pmix_kval_t* value = PMIX_NEW(pmix_kval_t);
        status = LIBPMIXS(pmix_gds_base_modex_unpack_kval)(key_format, values, keys, value);
        if (status == PMIX_SUCCESS && is_large(value)) {
            status = store_in_table(proc, PMIX_REMOTE, value);
        } else if (status == PMIX_SUCCESS) {
            PMIX_BFROPS_PACK(status, pmix_globals.mypeer, &small_values, value, 1, PMIX_KVAL);
        }
        PMIX_RELEASE(value);
    }
    if (status == PMIX_ERR_UNPACK_READ_PAST_END_OF_BUFFER) {
        const bool is_empty = small_values.bytes_used == 0;
        status = is_empty ? PMIX_SUCCESS : store_rank_as_libpmix(store, proc, keys_in_full, NULL, &small_values);
    }
    PMIX_DESTRUCT(&small_values);
    return status;
}

// The result of a fence. Only libpmix 4 has the shared store, and its table calls this without one.
pmix_status_t pmix_gds_base_store_modex(void* nspace, pmix_buffer_t* blobs, void* store, rank_storer storer,
                                        void* fence) {
    const bool is_shared = store != NULL && LIBPMIXS(pmix_common_dstor_store) != NULL;
    store_rank_as_libpmix = storer;
    return LIBPMIXS(pmix_gds_base_store_modex)(nspace, blobs, store, is_shared ? store_rank : storer, fence);
}

#endif
