// The way to one PMI client, and the limits on what it may send and leave unread.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <string_view>

#include "io/loop.h"

namespace pmix_custom::pmi {

// What clients are told. Both protocols' libraries size their buffers by these figures.
inline constexpr size_t stated_job_name_bytes = 256;
inline constexpr size_t stated_key_bytes = 64;
inline constexpr size_t max_value_bytes = 1024;

// libpmi2 doesn't hold its callers to the stated length of a key, so programs have come to exceed it.
inline constexpr size_t max_key_bytes = 256;

// Whatever it is told, MPICH 4.0 reads no longer a value than fits in a line of 1024 with a name, a key and 31 more.
inline constexpr size_t max_mapping_bytes = 1024 - stated_job_name_bytes - stated_key_bytes - 31;

// Only a spawn's command comes near this length.
inline constexpr size_t max_command_bytes = size_t{128} << 10U;

// For each rank. A shell may run many programs at once.
inline constexpr size_t max_connections = 1024;

// For each client.
inline constexpr size_t max_open_requests = 64;
inline constexpr size_t max_unread_bytes = size_t{256} << 10U;

// The way to one PMI client: a socket, or one of the simulator's.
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
