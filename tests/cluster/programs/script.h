// Runs a script that is given as arguments, so that a test can spell out what each rank does.
//
// An action is [RANKS:]VERB[=ARGUMENT[/ARGUMENT...]], and RANKS is a list such as 0,2-3. Every program knows:
//
//   say=TEXT          print "RANK: TEXT"
//   sleep=MS          sleep
//   jitter=MS         sleep for up to MS, differently for each rank and round
//   await=FILE        wait until FILE exists in the working directory
//   create=FILE       make it exist
//   hang              wait for ever
//   exit=CODE         exit at once
//   raise=SIGNAL      send itself a signal, by number
//   crash             write through a null pointer, leaving a core file if the limits allow one
//   grow=MIB          use that much more memory
//   spin              compute for ever
//   catch=SIGNAL      from now on, survive that signal and print "RANK: caught SIGNAL"
//   await_signal=SIGNAL  wait until a signal that is being caught has come
//   system=COMMAND    run a shell command, with "+" for each space, and print "RANK: status STATUS"
//   repeat=N ... end  do the actions between them N times (no nesting)
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { max_arguments = 3, text_size = 4096, script_error = 99 };

struct action {
    const char* verb;
    const char* arguments[max_arguments];  // NULL where absent
    unsigned rank;
    long round;
};

// Returns false for an unknown verb.
typedef bool (*verb_handler)(const struct action*);

static inline bool is(const struct action* action, const char* verb) {
    return strcmp(action->verb, verb) == 0;
}

static inline long number(const char* text) {
    return text ? strtol(text, NULL, 0) : 0;
}

// A missing list stands for every rank.
static inline bool list_has(const char* list, unsigned rank) {
    while (list) {
        char* end = NULL;
        const unsigned long first = strtoul(list, &end, 10);
        const unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (first <= rank && rank <= last) return true;
        if (*end != ',') return false;
        list = end + 1;
    }
    return true;
}

static inline uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 31U)) * 0x9e3779b97f4a7c15ULL + 1;
    return x ^ (x >> 29U);
}

static inline void sleep_us(long microseconds) {
    struct timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000};
    while (nanosleep(&left, &left) != 0) continue;
}

static char caught_text[64];
static volatile sig_atomic_t last_caught;

static inline void announce_signal(int signal_number) {
    last_caught = signal_number;
    if (write(STDOUT_FILENO, caught_text, strlen(caught_text)) < 0) _exit(script_error);
}

static inline int run_command(const char* text) {
    char command[text_size];
    snprintf(command, sizeof command, "%s", text);
    for (char* plus = command; (plus = strchr(plus, '+'));) *plus = ' ';
    return system(command);
}

static inline void crash_here(void) {
    static int* volatile nowhere;
    *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference)
}

static inline void grow(size_t bytes) {
    void* memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) _exit(script_error);
    memset(memory, 1, bytes);
}

static inline bool common_verb(const struct action* action) {
    const char* argument = action->arguments[0] ? action->arguments[0] : "";
    const long value = number(argument);
    if (is(action, "say")) {
        dprintf(STDOUT_FILENO, "%u: %s\n", action->rank, argument);  // in one write, though MPICH turns buffering off
    } else if (is(action, "sleep")) {
        sleep_us(value * 1000);
    } else if (is(action, "jitter")) {
        sleep_us((long)(scramble(scramble(action->rank) + action->round) % (value * 1000 + 1)));
    } else if (is(action, "await")) {
        while (access(argument, F_OK) != 0) sleep_us(10000);
    } else if (is(action, "create")) {
        close(creat(argument, S_IRUSR));
    } else if (is(action, "hang")) {
        for (;;) pause();
    } else if (is(action, "exit")) {
        _exit((int)value);
    } else if (is(action, "raise")) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        raise((int)value);
    } else if (is(action, "crash")) {
        crash_here();
    } else if (is(action, "grow")) {
        grow((size_t)value << 20U);
    } else if (is(action, "spin")) {
        for (volatile unsigned turns = 0;; turns++) continue;
    } else if (is(action, "catch")) {
        snprintf(caught_text, sizeof caught_text, "%u: caught %ld\n", action->rank, value);
        signal((int)value, announce_signal);
    } else if (is(action, "await_signal")) {
        while (last_caught != value) sleep_us(10000);
    } else if (is(action, "system")) {
        dprintf(STDOUT_FILENO, "%u: status %d\n", action->rank, run_command(argument));
    } else {
        return false;
    }
    return true;
}

static inline void run_action(const char* text, unsigned rank, long round, verb_handler own_verb) {
    char copy[text_size];
    snprintf(copy, sizeof copy, "%s", text);
    char* rest = copy;
    if (*rest >= '0' && *rest <= '9' && !list_has(strsep(&rest, ":"), rank)) return;

    struct action action = {.verb = strsep(&rest, "="), .rank = rank, .round = round};
    for (int i = 0; i < max_arguments; i++) action.arguments[i] = strsep(&rest, "/");
    if (!action.verb || !(common_verb(&action) || own_verb(&action))) {
        fprintf(stderr, "unknown action: %s\n", text);
        _exit(script_error);
    }
}

static inline int run_script(int argc, char** argv, verb_handler own_verb) {
    setlinebuf(stdout);
    // Under an inner launcher, the other protocol's variable is that of the outer step.
#if defined(MPICH) || defined(PMI2_SUCCESS)
    const unsigned rank = number(getenv("PMI_RANK"));
#else
    const unsigned rank = number(getenv("PMIX_RANK"));
#endif
    long round = 0;
    long rounds = 0;
    int loop_start = 0;
    for (int i = 1; i < argc; i++) {
        if (strncmp(argv[i], "repeat=", strlen("repeat=")) == 0) {
            rounds = number(argv[i] + strlen("repeat="));
            loop_start = i;
        } else if (strcmp(argv[i], "end") != 0) {
            run_action(argv[i], rank, round, own_verb);
        } else if (++round < rounds) {
            i = loop_start;
        } else {
            round = 0;
        }
    }
    return 0;
}
