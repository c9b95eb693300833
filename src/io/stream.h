// A nonblocking byte stream: a socket, a tunnel through the relay, or a simulated one. It may still be connecting.
// Destroying it closes it; bytes that it has accepted are still delivered if they can be.
#pragma once

#include <sys/uio.h>

#include <span>

#include "base/result.h"
#include "io/loop.h"

namespace pmix_custom {

class Stream {
public:
    virtual ~Stream() = default;

    // The two handlers are level-triggered, run from the loop, and may destroy the stream. An error counts as readable.
    virtual void start(Action readable, Action writable) = 0;
    virtual void want_writable(bool wanted) = 0;

    // The number of bytes moved; 0 means "try later". The end of input is the error `closed`.
    virtual Result<size_t> read(std::span<const iovec> into) = 0;
    virtual Result<size_t> write(std::span<const iovec> from) = 0;

    virtual void finish() = 0;  // no more writes follow
    virtual void abort() = 0;   // destruction is to reset the connection
};

}  // namespace pmix_custom
