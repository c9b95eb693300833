// Prints what PMIx tells this rank about its job, as a line of JSON. A value that is not there is null.
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static pmix_proc_t self;

static pmix_value_t* get(pmix_rank_t rank, const char* key) {
    pmix_proc_t proc = self;
    proc.rank = rank;
    pmix_info_t info = {0};
    PMIx_Info_load(&info, PMIX_IMMEDIATE, &(bool){true}, PMIX_BOOL);
    pmix_value_t* value = NULL;
    return PMIx_Get(&proc, key, &info, 1, &value) == PMIX_SUCCESS ? value : NULL;
}

static void print_value(const pmix_value_t* value) {
    if (!value || (value->type == PMIX_STRING && !value->data.string)) {
        printf("null");
    } else if (value->type == PMIX_STRING) {
        printf("\"%s\"", value->data.string);
    } else if (value->type == PMIX_UINT16) {
        printf("%u", value->data.uint16);
    } else if (value->type == PMIX_UINT32 || value->type == PMIX_PROC_RANK) {
        printf("%u", value->data.uint32);
    } else {
        printf("\"a value of type %s\"", PMIx_Data_type_string(value->type));
    }
}

static void print_member(const char* name, pmix_rank_t rank, const char* key) {
    printf(", \"%s\": ", name);
    print_value(get(rank, key));
}

static void print_for_every_rank(const char* name, uint32_t size, const char* key) {
    printf(", \"%s\": [", name);
    for (pmix_rank_t rank = 0; rank < size; rank++) {
        printf("%s", rank ? ", " : "");
        print_value(get(rank, key));
    }
    printf("]");
}

static void print_directory(const char* name, pmix_rank_t rank, const char* key) {
    const pmix_value_t* value = get(rank, key);
    struct stat status = {0};
    const bool usable = value && stat(value->data.string, &status) == 0 && S_ISDIR(status.st_mode) &&
                        access(value->data.string, R_OK | W_OK | X_OK) == 0;
    printf(", \"%s\": {\"path\": ", name);
    print_value(value);
    printf(", \"usable\": %s, \"uid\": %u, \"mode\": %u}", usable ? "true" : "false", status.st_uid,
           status.st_mode & ALLPERMS);
}

int main(void) {
    static char whole_line[1U << 16U];
    setvbuf(stdout, whole_line, _IOFBF, sizeof whole_line);
    if (PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS) return 1;
    const pmix_rank_t job = PMIX_RANK_WILDCARD;
    const pmix_value_t* size = get(job, PMIX_JOB_SIZE);
    if (!size) return 1;

    char host[256] = "";
    gethostname(host, sizeof host - 1);
    printf("{\"rank\": %u, \"namespace\": \"%s\", \"real_host\": \"%s\"", self.rank, self.nspace, host);
    print_member("size", job, PMIX_JOB_SIZE);
    print_member("universe", job, PMIX_UNIV_SIZE);
    print_member("max_procs", job, PMIX_MAX_PROCS);
    print_member("nodes", job, PMIX_NUM_NODES);
    print_member("apps", job, PMIX_JOB_NUM_APPS);
    print_member("local_size", job, PMIX_LOCAL_SIZE);
    print_member("local_peers", job, PMIX_LOCAL_PEERS);
    print_member("local_rank", self.rank, PMIX_LOCAL_RANK);
    print_member("node_rank", self.rank, PMIX_NODE_RANK);
    print_member("appnum", self.rank, PMIX_APPNUM);
    print_member("pset", self.rank, PMIX_PSET_NAME);
    print_member("cpuset", self.rank, PMIX_CPUSET);
    print_for_every_rank("hosts", size->data.uint32, PMIX_HOSTNAME);
    print_for_every_rank("node_ids", size->data.uint32, PMIX_NODEID);
    print_for_every_rank("localities", size->data.uint32, PMIX_LOCALITY_STRING);
    print_directory("tmpdir", job, PMIX_TMPDIR);
    print_directory("nsdir", job, PMIX_NSDIR);
    printf(", \"libpmix_major\": %d}\n", (int)PMIX_VERSION_MAJOR);
    fflush(stdout);
    return PMIx_Fence(NULL, 0, NULL, 0) != PMIX_SUCCESS || PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
