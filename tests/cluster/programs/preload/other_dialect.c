// Preloaded into srun, makes it look like a release that speaks another dialect: the ticket starts with that number.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int slurm_env_array_overwrite(char*** environment, const char* name, const char* value) {
    int (*real)(char***, const char*, const char*) = dlsym(RTLD_NEXT, "slurm_env_array_overwrite");
    char* copy = strdup(value);
    if (!real || !copy) abort();
    // The fourth character of base64 ends the third byte, so this adds 256.
    if (strcmp(name, "SLURM_PMIX_CUSTOM_TICKET") == 0) copy[3] = 'B';
    const int result = real(environment, name, copy);
    free(copy);
    return result;
}
