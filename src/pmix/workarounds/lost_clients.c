// When libpmix 4.2 to 6.1 loses a client, it ends any collective within the node by itself, and its host is not asked.
// The neighbours then fail before we know why. If two clients go together, it ends the collective twice, and frees it
// twice. So we mark each collective as spanning nodes, and libpmix hands it to us. The last moment for that is
// libpmix's shutdown() of the client's socket.
#define _GNU_SOURCE 1  // for syscall
#include <pmix_version.h>

#include "pmix/workarounds/repairs.h"

#if defined HAVE_PMIX_INTERNALS && PMIX_VERSION_MAJOR < 7
#undef PACKAGE_VERSION
#pragma weak pmix_server_globals
#include <src/include/pmix_config.h>

#include <src/server/pmix_server_ops.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Thread_local bool is_libpmixs_thread;

void pmix_custom_take_over_losses(void) {
    is_libpmixs_thread = true;
}

__attribute__((visibility("default"))) int shutdown(int fd, int how) {
    if (is_libpmixs_thread) {
        pmix_server_trkr_t* tracker = NULL;
        PMIX_LIST_FOREACH(tracker, &pmix_server_globals.collectives, pmix_server_trkr_t) {
            // libpmix would hand no group over.
            if (tracker->type == PMIX_FENCENB_CMD || tracker->type == PMIX_CONNECTNB_CMD ||
                tracker->type == PMIX_DISCONNECTNB_CMD) {
                tracker->local = false;
            }
        }
    }
    return (int)syscall(SYS_shutdown, fd, how);
}

#else

void pmix_custom_take_over_losses(void) {}

#endif
