// full_rank CGROUP MIB: fills the memory cgroup (v1 or v2) until that many MiB are left. It prints "ready", and ends
// once the file "go" exists.
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long number_in(const char* cgroup, const char* v1_file, const char* v2_file) {
    char text[4096];
    snprintf(text, sizeof text, "%s/%s", cgroup, v1_file);
    if (access(text, F_OK) != 0) snprintf(text, sizeof text, "%s/%s", cgroup, v2_file);
    FILE* file = fopen(text, "r");
    if (file == NULL || fgets(text, sizeof text, file) == NULL) exit(1);
    fclose(file);
    return strtol(text, NULL, 10);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    const long goal = number_in(argv[1], "memory.limit_in_bytes", "memory.max") - (strtol(argv[2], NULL, 10) << 20);
    sleep(2);  // The agent gives memory back when the ranks have settled.
    while (number_in(argv[1], "memory.usage_in_bytes", "memory.current") < goal) {
        if (mmap(NULL, 1 << 18, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED) return 1;
    }
    dprintf(STDOUT_FILENO, "ready\n");
    while (access("go", F_OK) != 0) usleep(10000);
    puts("done");
    return 0;
}
