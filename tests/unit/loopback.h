// A TCP connection on loopback, for tests that need what only the kernel's TCP does.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/files.h"
#include "support/check.h"

namespace pmix_custom::test {

struct Loopback {
    Loopback() {
        sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
        auto* const generic = reinterpret_cast<sockaddr*>(&address);
        socklen_t size = sizeof address;
        const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
        CHECK(bind(listener.get(), generic, size) == 0 && listen(listener.get(), 1) == 0);
        CHECK(getsockname(listener.get(), generic, &size) == 0 && connect(sender.get(), generic, size) == 0);
        receiver = Fd(accept(listener.get(), nullptr, nullptr));
    }

    Fd sender{socket(AF_INET, SOCK_STREAM, 0)};
    Fd receiver;
};

}  // namespace pmix_custom::test
