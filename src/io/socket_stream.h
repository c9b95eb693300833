// A socket as a Stream.
#pragma once

#include <memory>

#include "base/fd.h"
#include "io/event_loop.h"
#include "io/stream.h"

namespace pmix_custom {

// `socket` is a stream socket of any family. It need not be nonblocking.
std::unique_ptr<Stream> socket_stream(EventLoop& loop, Fd socket);

}  // namespace pmix_custom
