// Makes a process lose one race for a port of 21000 to 21999. Two sockets with SO_REUSEADDR can both bind a port, and
// then the second to listen fails.
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int listen(int fd, int n) {
    static bool lost;
    struct sockaddr_in6 address = {0};
    socklen_t length = sizeof address;
    getsockname(fd, (struct sockaddr*)&address, &length);
    if (lost || address.sin6_family == AF_UNIX || ntohs(address.sin6_port) / 1000 != 21)
        return (int)syscall(SYS_listen, fd, n);
    lost = true;
    fputs("lost a port\n", stderr);
    errno = EADDRINUSE;
    return -1;
}
