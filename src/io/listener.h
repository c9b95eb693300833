// Accepts from a nonblocking, listening socket of any family.
#pragma once

#include <functional>
#include <memory>

#include "base/fd.h"
#include "base/log.h"
#include "io/event_loop.h"

namespace pmix_custom {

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
