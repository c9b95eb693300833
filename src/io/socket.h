// Nonblocking sockets on the loop: a connected one as a Stream, and a listening one.
#pragma once

#include <functional>
#include <memory>

#include "base/files.h"
#include "base/log.h"
#include "io/event_loop.h"
#include "io/stream.h"

namespace pmix_custom {

// A socket as a Stream.
// `socket` is a stream socket of any family. It need not be nonblocking.
std::unique_ptr<Stream> socket_stream(EventLoop& loop, Fd socket);

// Accepts from a nonblocking, listening socket of any family.
class Listener {
public:
    Listener(EventLoop& loop, const Fd& socket, std::function<void(Fd)> accepted);

private:
    void accept_some();

    int socket_;
    std::function<void(Fd)> accepted_;
    std::unique_ptr<Watch> watch_;
    std::unique_ptr<Timer> resume_;
    log::Throttle complaints_;
};

}  // namespace pmix_custom
