// Keeps a thread in each call that a stop would cut short, until the file "go" exists. The first short count, EINTR or
// wrong byte ends it with 1. It prints "ready", and in the end "done" with the number of blocks that it has checked.
// flags: -O0
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { block_bytes = 1 << 20 };  // more than a pipe or a socket holds

static atomic_long blocks;
static int pipe_ends[2];
static int socket_ends[2];
static int semaphore;
static const struct timespec a_while = {0, 200000000};

static void require(int holds, const char* call) {
    if (holds) return;
    fprintf(stderr, "%s was disturbed: %s\n", call, strerror(errno));
    semctl(semaphore, 0, IPC_RMID);
    _exit(1);
}

// With such a name, a function counts as MPI's, and the watch for hangs sets a breakpoint where it returns.
static ssize_t PMPI_write(int end, const char* block) {
    return write(end, block, block_bytes);
}

static int PMPI_epoll_wait(int set, struct epoll_event* event) {
    return epoll_wait(set, event, 1, 200);
}

static ssize_t PMPI_recv(int end, char* bytes, size_t size) {
    return recv(end, bytes, size, MSG_WAITALL);
}

static void* writer(void* end) {
    char* block = malloc(block_bytes);
    for (unsigned char round = 0;; ++round) {
        memset(block, round, block_bytes);
        require(PMPI_write(*(int*)end, block) == block_bytes, "write");
    }
}

static void check(const char* block, unsigned char round, const char* call) {
    require(block[0] == (char)round && memcmp(block, block + 1, block_bytes - 1) == 0, call);
    ++blocks;
    usleep(5000);  // So the writer is blocked at some looks, and copying at others.
}

static void* pipe_reader(void* unused) {
    char* block = malloc(block_bytes);
    for (unsigned char round = 0; unused == NULL; ++round) {
        for (ssize_t have = 0, got = 0; have < block_bytes; have += got) {
            got = read(pipe_ends[0], block + have, block_bytes - have);
            require(got > 0, "read");
        }
        check(block, round, "the pipe");
    }
    free(block);
    return NULL;
}

static void* socket_reader(void* unused) {
    char* block = malloc(block_bytes);
    for (unsigned char round = 0; unused == NULL; ++round) {
        require(PMPI_recv(socket_ends[0], block, block_bytes) == block_bytes, "recv");
        check(block, round, "the socket");
    }
    free(block);
    return NULL;
}

static void* file_user(void* unused) {
    char* block = malloc(block_bytes);
    const int file = open("/tmp", O_TMPFILE | O_RDWR, 0600);
    for (unsigned char round = 0; unused == NULL; ++round) {
        memset(block, round, block_bytes);
        require(pwrite(file, block, block_bytes, 0) == block_bytes, "pwrite");
        require(pread(file, block, block_bytes, 0) == block_bytes, "pread");
        check(block, round, "the file");
    }
    free(block);
    return NULL;
}

// It has half of what it waits for.
static void* in_recv(void* unused) {
    int ends[2];
    char two[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && write(ends[1], "x", 1) == 1, "socketpair");
    require(PMPI_recv(ends[0], two, sizeof two) == sizeof two, "recv");
    return unused;
}

static void* in_epoll_wait(void* unused) {
    struct epoll_event event;
    for (const int set = epoll_create1(0); unused == NULL;) require(PMPI_epoll_wait(set, &event) == 0, "epoll_wait");
    return NULL;
}

static void* in_io_getevents(void* unused) {
    aio_context_t context = 0;
    struct io_event event;
    require(syscall(SYS_io_setup, 1, &context) == 0, "io_setup");
    while (unused == NULL) require(syscall(SYS_io_getevents, context, 1, 1, &event, &a_while) == 0, "io_getevents");
    return NULL;
}

static void* in_semtimedop(void* unused) {
    struct sembuf take = {0, -1, 0};
    while (semtimedop(semaphore, &take, 1, &a_while) != 0 && errno == EAGAIN) continue;
    require(errno == EIDRM || errno == EINVAL, "semtimedop");  // It has been removed.
    return unused;
}

static void* in_sigtimedwait(void* unused) {
    sigset_t none;
    sigemptyset(&none);
    while (unused == NULL) require(sigtimedwait(&none, NULL, &a_while) < 0 && errno == EAGAIN, "sigtimedwait");
    return NULL;
}

int main(void) {
    void* (*const bodies[])(void*) = {pipe_reader,   socket_reader,   file_user,     in_recv,
                                      in_epoll_wait, in_io_getevents, in_semtimedop, in_sigtimedwait};
    pthread_t thread;
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    require(semaphore >= 0 && pipe(pipe_ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, socket_ends) == 0, "main");
    pthread_create(&thread, NULL, writer, &pipe_ends[1]);
    pthread_create(&thread, NULL, writer, &socket_ends[1]);
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; ++i) pthread_create(&thread, NULL, bodies[i], NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    while (access("go", F_OK) != 0) usleep(10000);
    semctl(semaphore, 0, IPC_RMID);
    dprintf(STDOUT_FILENO, "done %ld\n", (long)blocks);
    _exit(0);
}
