// Stands for a libpmix that was linked with -Bsymbolic-functions: it has the function, and no relocation for it.
int pmix_server_get(void) {
    return -1;
}
