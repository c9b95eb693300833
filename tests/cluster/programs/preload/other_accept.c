// What a copy of libpmix calls in place of libc's functions. The names are short, since a test patches them in.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int a4(int listener, struct sockaddr* address, socklen_t* length) {
    return accept4(listener, address, length, SOCK_CLOEXEC);
}

int raw(int listener, struct sockaddr* address, socklen_t* length) {
    return (int)syscall(SYS_accept4, listener, address, length, 0);
}

// In place of recv(): the greeting is read where the agent does not see it.
ssize_t rf(int connection, void* buffer, size_t size, int flags) {
    return recvfrom(connection, buffer, size, flags, NULL, NULL);
}
