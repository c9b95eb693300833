// The fabric transports are modules, because loading their libraries is slow and installs hooks and signal handlers.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/event_loop.h"
#include "job/settings.h"
#include "transport/link.h"

namespace pmix_custom {

struct TransportRequest {
    EventLoop& loop;
    const Settings& settings;
    uint32_t node_count = 0;
    std::vector<std::string> hosts;  // this node's IP addresses that the site allows, best first
};

// Loads the module for `request.settings.transport` from `directory`, and opens it. The module stays loaded.
// The error names the transport and the cause. It changes the environment while it runs, so no other thread may be
// using that.
Result<std::unique_ptr<Transport>> open_transport_module(const std::string& directory, const TransportRequest& request);

// What a module exports, as `pmix_custom_transport`. It has its own copy of the lower layers, so it must come from the
// same release as the program, and it has no log: it reports through errors.
struct TransportModule {
    const char* release;
    Result<std::unique_ptr<Transport>> (*open)(const TransportRequest& request);
};

}  // namespace pmix_custom
