// The way to one PMI client: a socket, or one of the simulator's.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string_view>

#include "io/loop.h"

namespace pmix_custom::pmi {

class Channel {
public:
    virtual ~Channel() = default;

    // Both run from the loop, and may hang up, but not destroy the channel.
    virtual void start(std::function<void(std::string_view)> heard, Action ended) = 0;
    // False if the client has left too much unread.
    virtual bool send(std::string_view text) = 0;
    // Nothing is heard or sent from then on.
    virtual void hang_up() = 0;

    // The process that wrote what was last heard, or 0 if the kernel does not say, as over TCP.
    virtual pid_t sender() const { return 0; }
    // `gone` runs if that process ends while another, such as its wrapper script, keeps the channel open.
    virtual void watch_sender(const Action& /*gone*/) {}
};

}  // namespace pmix_custom::pmi
