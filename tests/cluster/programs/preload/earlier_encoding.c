// Preloaded into srun, makes it look like a release before 0.4.0: the ticket starts with the encoding's number.
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

int slurm_env_array_overwrite(char*** environment, const char* name, const char* value) {
    int (*real)(char***, const char*, const char*) = dlsym(RTLD_NEXT, "slurm_env_array_overwrite");
    char* copy = strdup(value);
    if (!real || !copy) abort();
    // The fifth character of base64 has the fourth byte's six high bits, so this makes the number 0.
    if (strcmp(name, "SLURM_PMIX_CUSTOM_TICKET") == 0) copy[4] = 'A';
    const int result = real(environment, name, copy);
    free(copy);
    return result;
}
