#define _GNU_SOURCE 1 /* for RTLD_NEXT and dladdr1 */
#ifdef HAVE_PMIX_INTERNALS
#undef PACKAGE_VERSION
#pragma weak pmix_server_globals
#include <src/include/pmix_config.h>

#include <src/server/pmix_server_ops.h>
#endif

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "pmix/workarounds/get_hook.h"

#if defined HAVE_PMIX_INTERNALS && __ELF_NATIVE_CLASS == 64

static const char name[] = "pmix_server_get";
static pmix_custom_answerer our_answerer;

/* The request and the reply are the same in these releases. A debugging build's have a type before every item. */
static bool is_known(const pmix_peer_t* client) {
    const int series = 100 * client->proc_type.major + client->proc_type.minor;
    return series >= 402 && series <= 700 && client->nptr->compat.type == PMIX_BFROP_BUFFER_NON_DESC;
}

__attribute__((visibility("default"))) pmix_status_t pmix_server_get(pmix_buffer_t* buf, pmix_modex_cbfunc_t cbfunc,
                                                                     void* cbdata) {
    static pmix_status_t (*libpmixs)(pmix_buffer_t*, pmix_modex_cbfunc_t, void*);
    if (libpmixs == NULL) *(void**)&libpmixs = dlsym(RTLD_NEXT, name);
    if (our_answerer == NULL) return libpmixs(buf, cbfunc, cbdata);

    const pmix_peer_t* client = ((const pmix_server_caddy_t*)cbdata)->peer;
    const size_t unread = buf->bytes_used - (size_t)(buf->unpack_ptr - buf->base_ptr);
    const bool answered = is_known(client) && our_answerer(client->info->pname.nspace, client->info->pname.rank,
                                                           buf->unpack_ptr, unread, cbfunc, cbdata);
    return answered ? PMIX_SUCCESS : libpmixs(buf, cbfunc, cbdata);
}

void pmix_custom_answer_gets(pmix_custom_answerer answerer) {
    our_answerer = answerer;
}

bool pmix_custom_has_foreign_client(void) {
    for (int index = 0; index < pmix_server_globals.clients.size; ++index) {
        const pmix_peer_t* client = pmix_server_globals.clients.addr[index];
        if (client != NULL && !client->finalized && !is_known(client)) return true;
    }
    return false;
}

static ElfW(Xword) dynamic_entry(const struct link_map* library, ElfW(Sxword) tag) {
    const ElfW(Dyn)* entry = library->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag) ++entry;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static const void* dynamic_table(const struct link_map* library, ElfW(Sxword) tag) {
    const ElfW(Addr) address = dynamic_entry(library, tag);
    /* Most loaders have added the library's base already. */
    return (const void*)(address < library->l_addr ? address + library->l_addr : address);  // NOLINT(*-int-to-ptr)
}

static bool relocates_our_name(const struct link_map* library, ElfW(Sxword) table, ElfW(Sxword) table_bytes) {
    const ElfW(Sym)* symbols = dynamic_table(library, DT_SYMTAB);
    const char* names = dynamic_table(library, DT_STRTAB);
    const ElfW(Rela)* relocations = dynamic_table(library, table);
    for (size_t index = 0; index < dynamic_entry(library, table_bytes) / sizeof *relocations; ++index) {
        const size_t symbol = ELF64_R_SYM(relocations[index].r_info);
        if (symbol != 0 && strcmp(names + symbols[symbol].st_name, name) == 0) return true;
    }
    return false;
}

/* A call that the loader resolves has a relocation, and one that the linker has bound has none. */
bool pmix_custom_sees_gets(void) {
    void* theirs = dlsym(RTLD_NEXT, name);
    Dl_info place;
    struct link_map* library = NULL;
    if (theirs == NULL || dlsym(RTLD_DEFAULT, name) == theirs ||
        dladdr1(theirs, &place, (void**)&library, RTLD_DL_LINKMAP) == 0) {
        return false;
    }
    return !PMIX_ENABLE_DEBUG &&
           (relocates_our_name(library, DT_JMPREL, DT_PLTRELSZ) || relocates_our_name(library, DT_RELA, DT_RELASZ));
}

#else

bool pmix_custom_sees_gets(void) {
    return false;
}

void pmix_custom_answer_gets(pmix_custom_answerer answerer) {
    (void)answerer;
}

bool pmix_custom_has_foreign_client(void) {
    return true;
}

#endif
