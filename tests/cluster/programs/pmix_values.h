// Verbs of pmix_script that put and get in every way, and print what they got instead of judging it.
//
//   store=KEY/TYPE:VERSION[/WORDS]  put without a commit. WORDS are a scope (local, remote or internal, else global)
//                                   and qualifierN. A % in KEY stands for the rank that puts it.
//   commit
//   get=KEY/RANKS[/WORDS]           get of each rank in the order given, and print "RANK: KEY of OWNER: ANSWER (N ms)".
//                                   KEY may be "null". WORDS are those of directive() below, and "undefined" to leave
//                                   out the rank. A get that has no answer after 8 s ends the program.
//   meet                            wait for every rank, through a file and not through PMIx
//
// WORDS are separated by commas. TYPE is one of `scalars` below, double, timeval or proc, or else string, bytes, array
// or infos with a length, such as bytes100. A value holds the stamp 100 * VERSION + rank, and is printed as TYPE:STAMP.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include "pmix_client.h"

enum { stamp_digits = 6, longest_get_seconds = 8 };

// These are little-endian numbers at the start of a value's union, and keep as much of a stamp as fits.
static const struct scalar {
    const char* name;
    pmix_data_type_t type;
    uint64_t mask;
} scalars[] = {
    {"bool", PMIX_BOOL, 1},          {"byte", PMIX_BYTE, UINT8_MAX},        {"short", PMIX_INT16, UINT16_MAX},
    {"int", PMIX_INT, UINT32_MAX},   {"unsigned", PMIX_UINT32, UINT32_MAX}, {"long", PMIX_INT64, UINT64_MAX},
    {"size", PMIX_SIZE, UINT64_MAX}, {"pid", PMIX_PID, UINT32_MAX},         {"rank", PMIX_PROC_RANK, UINT32_MAX},
    {NULL, PMIX_UNDEF, 0},
};

static inline bool starts_with(const char* text, const char* prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline long number_in(const char* word) {
    return strtol(word + strcspn(word, "0123456789"), NULL, 10);
}

// The stamp, and then letters that follow from it.
static inline char* stamped_text(long stamp, size_t length) {
    char* text = allocate(length + stamp_digits, 1);
    snprintf(text, stamp_digits + 1, "%0*lu", stamp_digits, (unsigned long)stamp % 1000000);
    uint64_t state = stamp;
    for (size_t i = stamp_digits; i < length; i++) text[i] = (char)('a' + (state = scramble(state)) % 26);
    text[length] = '\0';
    return text;
}

static inline pmix_value_t array_value(pmix_data_type_t type, void* items, size_t count) {
    pmix_data_array_t* array = allocate(1, sizeof *array);
    *array = (pmix_data_array_t){.type = type, .size = count, .array = items};
    return (pmix_value_t){.type = PMIX_DATA_ARRAY, .data.darray = array};
}

static inline pmix_value_t stamped_value(const char* type, long stamp) {
    const size_t length = number_in(type);
    pmix_value_t value = {0};
    for (const struct scalar* scalar = scalars; scalar->name; scalar++) {
        if (equal(type, scalar->name)) return (pmix_value_t){.type = scalar->type, .data.uint64 = stamp & scalar->mask};
    }
    if (equal(type, "double")) {
        value = (pmix_value_t){.type = PMIX_DOUBLE, .data.dval = (double)stamp};
    } else if (equal(type, "timeval")) {
        value = (pmix_value_t){.type = PMIX_TIMEVAL, .data.tv = {stamp, stamp}};
    } else if (equal(type, "proc")) {
        value = (pmix_value_t){.type = PMIX_PROC, .data.proc = allocate(1, sizeof self)};
        *value.data.proc = peer(stamp);
    } else if (starts_with(type, "string")) {
        value = (pmix_value_t){.type = PMIX_STRING, .data.string = stamped_text(stamp, length)};
    } else if (starts_with(type, "bytes")) {
        value = (pmix_value_t){.type = PMIX_BYTE_OBJECT, .data.bo = {stamped_text(stamp, length), length}};
    } else if (starts_with(type, "array")) {
        value = array_value(PMIX_UINT8, stamped_text(stamp, length), length);
    } else if (starts_with(type, "infos")) {
        pmix_info_t* item = allocate(1, sizeof *item);
        *item = info_of("inner", stamped_text(stamp, length), PMIX_STRING);
        value = array_value(PMIX_INFO, item, 1);
    }
    require(value.type == PMIX_UNDEF ? PMIX_ERR_BAD_PARAM : PMIX_SUCCESS, type);
    return value;
}

static inline void print_text(const char* type, const char* text, size_t length) {
    char digits[stamp_digits + 1] = "";
    if (length >= stamp_digits) memcpy(digits, text, stamp_digits);
    const long stamp = strtol(digits, NULL, 10);
    char* wanted = stamped_text(stamp, length);
    printf("%s%zu:%ld%s", type, length, stamp, length == 0 || memcmp(text, wanted, length) == 0 ? "" : "!damaged");
    free(wanted);
}

static inline void print_stamped(const pmix_value_t* value);

// Keys that start with "pmix.", "slurm." or "OMPI_" are the host's, which may tell more or less than another host.
static inline void print_entries(const pmix_info_t* entries, size_t count) {
    printf("{");
    for (size_t i = 0; i < count; i++) {
        const char* key = entries[i].key;
        const bool is_hosts = starts_with(key, "pmix.") || starts_with(key, "slurm.") || starts_with(key, "OMPI_");
        if (is_hosts && !equal(entries[i].key, PMIX_QUALIFIED_VALUE)) continue;
        printf(" %s=", entries[i].key);
        print_stamped(&entries[i].value);
    }
    printf(" }");
}

static inline void print_stamped_array(const pmix_data_array_t* array) {
    const pmix_info_t* entries = array->array;
    if (array->type == PMIX_UINT8) {
        print_text("array", array->array, array->size);
    } else if (array->type != PMIX_INFO) {
        printf("array-of-%s", PMIx_Data_type_string(array->type));
    } else if (array->size == 1 && equal(entries->key, "inner")) {
        print_text("infos", entries->value.data.string, strlen(entries->value.data.string));
    } else {
        print_entries(entries, array->size);
    }
}

static inline void print_stamped(const pmix_value_t* value) {
    const struct scalar* scalar = scalars;
    while (scalar->name && scalar->type != value->type) scalar++;
    if (scalar->name) {
        printf("%s:%lu", scalar->name, value->data.uint64 & scalar->mask);
    } else if (value->type == PMIX_DOUBLE) {
        printf("double:%g", value->data.dval);
    } else if (value->type == PMIX_TIMEVAL && value->data.tv.tv_sec == value->data.tv.tv_usec) {
        printf("timeval:%ld", value->data.tv.tv_sec);
    } else if (value->type == PMIX_PROC && equal(value->data.proc->nspace, self.nspace)) {
        printf("proc:%u", value->data.proc->rank);
    } else if (value->type == PMIX_STRING) {
        print_text("string", value->data.string, value->data.string ? strlen(value->data.string) : 0);
    } else if (value->type == PMIX_BYTE_OBJECT) {
        print_text("bytes", value->data.bo.bytes, value->data.bo.size);
    } else if (value->type == PMIX_DATA_ARRAY && value->data.darray) {
        print_stamped_array(value->data.darray);
    } else {
        printf("other-%s", PMIx_Data_type_string(value->type));
    }
}

static inline void key_of_rank(pmix_key_t key, const char* pattern, pmix_rank_t rank) {
    const int before = (int)strcspn(pattern, "%");
    if (pattern[before]) {
        snprintf(key, sizeof(pmix_key_t), "%.*s%u%s", before, pattern, rank, pattern + before + 1);
    } else {
        snprintf(key, sizeof(pmix_key_t), "%s", pattern);
    }
}

static inline pmix_scope_t scope_in(const char* words) {
    if (strstr(words, "local")) return PMIX_LOCAL;
    if (strstr(words, "remote")) return PMIX_REMOTE;
    return strstr(words, "internal") ? PMIX_INTERNAL : PMIX_GLOBAL;
}

static inline pmix_info_t directive(const char* word) {
    if (equal(word, "optional")) return flag(PMIX_OPTIONAL);
    if (equal(word, "immediate")) return flag(PMIX_IMMEDIATE);
    if (equal(word, "refresh")) return flag(PMIX_GET_REFRESH_CACHE);
    if (equal(word, "norefresh")) return info_of(PMIX_GET_REFRESH_CACHE, &(bool){false}, PMIX_BOOL);
    if (equal(word, "unknown")) return info_of("example.directive", "text", PMIX_STRING);
    if (starts_with(word, "timeout")) return info_of(PMIX_TIMEOUT, &(int){(int)number_in(word)}, PMIX_INT);
    if (starts_with(word, "scope-")) return info_of(PMIX_DATA_SCOPE, &(pmix_scope_t){scope_in(word)}, PMIX_SCOPE);
    require(starts_with(word, "qualifier") ? PMIX_SUCCESS : PMIX_ERR_BAD_PARAM, word);
    pmix_info_t qualifier = info_of("qualifier", &(int){(int)number_in(word)}, PMIX_INT);
    qualifier.flags |= PMIX_INFO_QUALIFIER;
    return qualifier;
}

static inline void store(const char* pattern, const char* type_and_version, const char* words) {
    char type[32] = "";
    const size_t colon = strcspn(type_and_version, ":");
    snprintf(type, sizeof type, "%.*s", (int)colon, type_and_version);
    pmix_info_t* entries = allocate(2, sizeof *entries);
    key_of_rank(entries[0].key, pattern, self.rank);
    entries[0].value = stamped_value(type, 100 * number_in(type_and_version + colon) + self.rank);
    const char* qualifier = strstr(words, "qualifier");
    if (qualifier) {
        entries[1] = directive(qualifier);
        pmix_value_t qualified = array_value(PMIX_INFO, entries, 2);
        require(PMIx_Put(scope_in(words), PMIX_QUALIFIED_VALUE, &qualified), "put");
    } else {
        require(PMIx_Put(scope_in(words), entries[0].key, &entries[0].value), "put");
    }
}

static inline long milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static char unanswered_text[text_size];

static inline void give_up_get(int signal_number) {
    (void)signal_number;
    _exit(write(STDOUT_FILENO, unanswered_text, strlen(unanswered_text)) < 0 ? script_error : 1);
}

static inline void get_of_rank(const char* pattern, pmix_rank_t rank, const char* words) {
    pmix_proc_t owner = peer(rank);
    pmix_info_t directives[8];
    size_t count = 0;
    for (char *rest = strdupa(words), *word; count < 8 && (word = strsep(&rest, ",")) && *word;) {
        if (equal(word, "undefined")) {
            owner.rank = PMIX_RANK_UNDEF;
        } else {
            directives[count++] = directive(word);
        }
    }
    pmix_key_t key;
    key_of_rank(key, pattern, rank);
    snprintf(unanswered_text, sizeof unanswered_text, "%u: %s of %u: no answer (%d000 ms)\n", self.rank, key, rank,
             longest_get_seconds);
    signal(SIGALRM, give_up_get);
    alarm(longest_get_seconds);
    const long began = milliseconds_now();
    pmix_value_t* value = NULL;
    const pmix_status_t status =
        PMIx_Get(&owner, equal(key, "null") ? NULL : key, count ? directives : NULL, count, &value);
    const long waited = milliseconds_now() - began;
    alarm(0);
    printf("%u: %s of %u: ", self.rank, key, rank);
    if (status == PMIX_SUCCESS && value) {
        print_stamped(value);
    } else {
        printf("%s", outcome(status));
    }
    printf(" (%ld ms)\n", waited);
}

static inline void get_in_order(const char* pattern, const char* ranks, const char* words) {
    for (char* end = NULL; ranks; ranks = *end == ',' ? end + 1 : NULL) {
        const pmix_rank_t first = strtoul(ranks, &end, 10);
        const pmix_rank_t last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (pmix_rank_t rank = first; rank <= last; rank++) get_of_rank(pattern, rank, words);
    }
}

// The file counts the arrivals at all of a step's meetings. The test cluster's nodes share a kernel, and so its futex.
static inline void meet(void) {
    char name[64];
    snprintf(name, sizeof name, "met.%s.%s", getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_ID"));
    const int file = open(name, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
    uint32_t* arrivals = mmap(NULL, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (arrivals == MAP_FAILED || ftruncate(file, sizeof *arrivals) != 0) require(PMIX_ERROR, name);
    uint32_t seen = __atomic_add_fetch(arrivals, 1, __ATOMIC_SEQ_CST);
    const uint32_t all = (seen + job_size - 1) / job_size * job_size;
    if (seen == all) syscall(SYS_futex, arrivals, FUTEX_WAKE, INT32_MAX, NULL);
    for (; seen < all; seen = __atomic_load_n(arrivals, __ATOMIC_SEQ_CST))
        syscall(SYS_futex, arrivals, FUTEX_WAIT, seen, NULL);
    munmap(arrivals, sizeof *arrivals);
    close(file);
}

static inline bool value_verb(const struct action* action) {
    const char* words = action->arguments[2] ? action->arguments[2] : "";
    if (is(action, "store") && action->arguments[1]) {
        store(action->arguments[0], action->arguments[1], words);
    } else if (is(action, "commit")) {
        require(PMIx_Commit(), "commit");
    } else if (is(action, "get") && action->arguments[1]) {
        get_in_order(action->arguments[0], action->arguments[1], words);
    } else if (is(action, "meet")) {
        meet();
    } else {
        return false;
    }
    return true;
}
