/* Wires up as an MPI rank would, prints "ready", and stays connected until its standard input ends.
 * Meanwhile the memory of the servers can be read. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>

static void require(pmix_status_t status, const char* what) {
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "%s: %s\n", what, PMIx_Error_string(status));
        _Exit(1);
    }
}

int main(void) {
    pmix_proc_t self;
    require(PMIx_Init(&self, NULL, 0), "init");

    char address[256] = "";
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {address, sizeof address}};
    require(PMIx_Put(PMIX_GLOBAL, "address", &value), "put");
    require(PMIx_Commit(), "commit");

    const bool yes = true;
    pmix_info_t collect = {0};
    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &yes, PMIX_BOOL);
    require(PMIx_Fence(NULL, 0, &collect, 1), "fence");

    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    require(PMIx_Finalize(NULL, 0), "finalize");
    return 0;
}
