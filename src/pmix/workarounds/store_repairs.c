// Repairs of libpmix 4's shared store, for which the agent defines three of that store's private functions.
//
// - The store keeps values in segments of 4 MiB, and the server aborts on one that does not fit. Such a value goes into
//   the server's own table instead, since a client that misses a value in the store asks the server for it.
// - When a key's value changes its size, the store marks the old entry as invalid. Its next write finds that entry
//   again by its name, miscounts, and loses values. So an invalid entry gets a name that no key has.
// - A rank's entries end with a marker, which the store takes back to append an entry. If the two have the same size,
//   it forgets to write a new marker, and the rank's entries run on into another's. So no marker is taken back.
// - A task's later program would read what an earlier one has got from other nodes, where stock asks those anew. So
//   such entries are marked as outdated until they are written again.
// - A get may miss a neighbour's value in the store, and reach the server just after that neighbour's commit. The
//   server finds the copy for other nodes in its own table, and refuses the get as out of scope. So the table denies
//   having a value that is in the store, and the server then looks there.
#define _GNU_SOURCE 1  // for RTLD_NEXT
#include <dlfcn.h>
#include <pmix_version.h>

#include "pmix/workarounds/repairs.h"

#if defined HAVE_PMIX_INTERNALS && PMIX_VERSION_MAJOR == 4
#undef PACKAGE_VERSION
// Later releases lack some of these, and call no function that uses them.
#pragma weak pmix_bfrops_base_output
#pragma weak pmix_buffer_t_class
#pragma weak pmix_class_init_epoch
#pragma weak pmix_class_initialize
#pragma weak pmix_gds_base_output
#pragma weak pmix_globals
#pragma weak pmix_kval_t_class
#pragma weak pmix_list_t_class
#pragma weak pmix_output
#pragma weak pmix_output_check_verbosity
#include <src/include/pmix_config.h>

#include <src/include/pmix_globals.h>
#include <src/mca/bfrops/bfrops.h>
#include <src/mca/common/dstore/dstore_common.h>
#include <src/mca/gds/gds.h>

#define EXPORTED __attribute__((visibility("default")))
// The library need not be the one that we were built with, so its functions are looked up when they are needed.
#define LIBPMIXS(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

// libpmix installs no header for these two.
typedef pmix_status_t (*rank_storer)(void* store, pmix_proc_t*, int key_format, char** keys, pmix_buffer_t* values);
EXPORTED pmix_status_t pmix_gds_base_store_modex(void* nspace, pmix_buffer_t*, void* store, rank_storer, void* fence);
pmix_status_t pmix_gds_base_modex_unpack_kval(int key_format, pmix_buffer_t*, char** keys, pmix_kval_t*);
enum { keys_in_full = 0 };

// A segment has a few words of its own, and a value takes a few more.
static const size_t largest_bytes = (4U << 20U) - 4096;

// Only libpmix's thread uses these.
static pmix_common_dstore_file_cbs_t usual_entries;
static pmix_common_dstore_ctx_t* shared_store;
static pmix_gds_base_module_fetch_fn_t usual_fetch_from_table;
static bool hides_new_entries;
static rank_storer store_rank_as_libpmix;
static bool stores_other_nodes;
static struct {
    uint8_t** entries;
    size_t count;
    size_t room;
} of_other_nodes;

// An entry starts with its size and its key's hash. A client compares the hash, and the server only the name.
static void set_hash(uint8_t* entry, size_t hash) {
    memcpy(entry + sizeof(size_t), &hash, sizeof hash);
}

bool pmix_custom_store_is_repaired(void) {
    return usual_entries.put_key != NULL;
}

void pmix_custom_outdate_other_nodes(void) {
    for (size_t i = 0; i < of_other_nodes.count; i++) set_hash(of_other_nodes.entries[i], SIZE_MAX);
}

static void note_entry_of_other_node(uint8_t* entry) {
    if (of_other_nodes.count == of_other_nodes.room) {
        of_other_nodes.room = 2 * of_other_nodes.room + 64;
        of_other_nodes.entries = realloc(of_other_nodes.entries, of_other_nodes.room * sizeof entry);
        if (of_other_nodes.entries == NULL) abort();
    }
    of_other_nodes.entries[of_other_nodes.count++] = entry;
}

// The server asks for the size of a value just before it replaces that value.
static size_t size_of_value(uint8_t* entry, uint8_t* value) {
    set_hash(entry, usual_entries.key_hash(usual_entries.kname_ptr(entry)));
    return usual_entries.data_size(entry, value);
}

// The server asks for the size of a marker only to learn whether it can take the marker back.
static size_t size_of_entry(uint8_t* entry) {
    return usual_entries.is_extslot(entry) ? 0 : usual_entries.kval_size(entry);
}

static void hide(uint8_t* entry) {
    usual_entries.kname_ptr(entry)[0] = '\1';
}

static void invalidate_entry(uint8_t* entry) {
    usual_entries.set_invalid(entry);
    hide(entry);
}

static int write_entry(uint8_t* entry, char* key, void* value, size_t bytes) {
    const int status = usual_entries.put_key(entry, key, value, bytes);
    if (usual_entries.is_extslot(entry)) return status;
    if (hides_new_entries) hide(entry);
    if (stores_other_nodes) note_entry_of_other_node(entry);
    return status;
}

EXPORTED pmix_common_dstore_ctx_t* pmix_common_dstor_init(const char* ds_name, pmix_info_t info[], size_t ninfo,
                                                          pmix_common_lock_callbacks_t* lock_cb,
                                                          pmix_common_dstore_file_cbs_t* file_cb) {
    if (strcmp(ds_name, "ds21") == 0) {
        usual_entries = *file_cb;
        file_cb->set_invalid = invalidate_entry;
        file_cb->put_key = write_entry;
        file_cb->data_size = size_of_value;
        file_cb->kval_size = size_of_entry;
    }
    return LIBPMIXS(pmix_common_dstor_init)(ds_name, info, ninfo, lock_cb, file_cb);
}

static bool is_large(pmix_kval_t* value) {
    pmix_buffer_t packed;
    pmix_status_t status = PMIX_SUCCESS;
    PMIX_CONSTRUCT(&packed, pmix_buffer_t);
    PMIX_BFROPS_PACK(status, pmix_globals.mypeer, &packed, value, 1, PMIX_KVAL);
    const bool large = status == PMIX_SUCCESS && packed.bytes_used > largest_bytes;
    PMIX_DESTRUCT(&packed);
    return large;
}

// The shared store can't forget a key. So an earlier, small value is replaced by an empty one whose entry is hidden.
static pmix_value_t no_value = {.type = PMIX_UNDEF};

static pmix_status_t store_in_table(const pmix_proc_t* proc, pmix_scope_t scope, pmix_kval_t* value) {
    pmix_status_t status = PMIX_SUCCESS;
    PMIX_GDS_STORE_KV(status, pmix_globals.mypeer, proc, scope, value);
    return status;
}

static bool is_in_store(const pmix_proc_t* proc, const char* key) {
    pmix_list_t found;
    PMIX_CONSTRUCT(&found, pmix_list_t);
    const pmix_status_t status =
        LIBPMIXS(pmix_common_dstor_fetch)(shared_store, proc, PMIX_LOCAL, false, key, NULL, 0, &found);
    PMIX_LIST_DESTRUCT(&found);
    return status == PMIX_SUCCESS;
}

static pmix_status_t fetch_from_table(const pmix_proc_t* proc, pmix_scope_t scope, bool copy, const char* key,
                                      pmix_info_t* qualifiers, size_t count, pmix_list_t* found) {
    const pmix_status_t status = usual_fetch_from_table(proc, scope, copy, key, qualifiers, count, found);
    const bool refuses_neighbour = status == PMIX_ERR_EXISTS_OUTSIDE_SCOPE && scope == PMIX_LOCAL && key != NULL;
    return refuses_neighbour && is_in_store(proc, key) ? PMIX_ERR_NOT_FOUND : status;
}

// The server has no table yet when it opens the store, so this waits for the first value.
static void put_store_behind_table(pmix_common_dstore_ctx_t* store) {
    shared_store = store;
    pmix_gds_base_module_t* table = pmix_globals.mypeer->nptr->compat.gds;
    usual_fetch_from_table = table->fetch;
    table->fetch = fetch_from_table;
}

// Stores a value of a commit, or of another node's reply.
EXPORTED pmix_status_t pmix_common_dstor_store(pmix_common_dstore_ctx_t* ds_ctx, const pmix_proc_t* proc,
                                               pmix_scope_t scope, pmix_kval_t* kv) {
    static __typeof__(&pmix_common_dstor_store) libpmixs;
    if (libpmixs == NULL) libpmixs = LIBPMIXS(pmix_common_dstor_store);
    if (shared_store == NULL) put_store_behind_table(ds_ctx);
    const bool large = is_large(kv);
    pmix_kval_t empty = {.key = kv->key, .value = &no_value};
    hides_new_entries = large;
    stores_other_nodes = scope == PMIX_REMOTE && pmix_custom_is_own_step(proc->nspace);
    const pmix_status_t status = libpmixs(ds_ctx, proc, scope, large ? &empty : kv);
    hides_new_entries = stores_other_nodes = false;
    return status == PMIX_SUCCESS && large ? store_in_table(proc, scope, kv) : status;
}

static pmix_status_t store_one_of_rank(void* store, pmix_proc_t* proc, pmix_kval_t* value) {
    pmix_buffer_t packed;
    pmix_status_t status = PMIX_SUCCESS;
    pmix_kval_t empty = {.key = value->key, .value = &no_value};
    hides_new_entries = is_large(value);
    PMIX_CONSTRUCT(&packed, pmix_buffer_t);
    PMIX_BFROPS_PACK(status, pmix_globals.mypeer, &packed, hides_new_entries ? &empty : value, 1, PMIX_KVAL);
    if (status == PMIX_SUCCESS) status = store_rank_as_libpmix(store, proc, keys_in_full, NULL, &packed);
    if (status == PMIX_SUCCESS && hides_new_entries) status = store_in_table(proc, PMIX_REMOTE, value);
    hides_new_entries = false;
    PMIX_DESTRUCT(&packed);
    return status;
}

static pmix_status_t store_one_by_one(void* store, pmix_proc_t* proc, int key_format, char** keys,
                                      pmix_buffer_t* values) {
    pmix_status_t status = PMIX_SUCCESS;
    while (status == PMIX_SUCCESS) {
        pmix_kval_t* value = PMIX_NEW(pmix_kval_t);
        status = LIBPMIXS(pmix_gds_base_modex_unpack_kval)(key_format, values, keys, value);
        if (status == PMIX_SUCCESS) status = store_one_of_rank(store, proc, value);
        PMIX_RELEASE(value);
    }
    return status == PMIX_ERR_UNPACK_READ_PAST_END_OF_BUFFER ? PMIX_SUCCESS : status;
}

static pmix_status_t store_rank(void* store, pmix_proc_t* proc, int key_format, char** keys, pmix_buffer_t* values) {
    const rank_storer storer = values->bytes_used <= largest_bytes ? store_rank_as_libpmix : store_one_by_one;
    stores_other_nodes = pmix_custom_is_own_step(proc->nspace);
    const pmix_status_t status = storer(store, proc, key_format, keys, values);
    stores_other_nodes = false;
    return status;
}

// Stores the result of a fence. The server's own table calls this too, without a store.
pmix_status_t pmix_gds_base_store_modex(void* nspace, pmix_buffer_t* blobs, void* store, rank_storer storer,
                                        void* fence) {
    const bool is_shared = store != NULL && LIBPMIXS(pmix_common_dstor_store) != NULL;
    store_rank_as_libpmix = storer;
    return LIBPMIXS(pmix_gds_base_store_modex)(nspace, blobs, store, is_shared ? store_rank : storer, fence);
}

#else

bool pmix_custom_store_is_repaired(void) {
    return false;
}

void pmix_custom_outdate_other_nodes(void) {}

#endif
