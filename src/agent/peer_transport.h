// Opens the transport that the settings choose for the links between nodes.
#pragma once

#include <memory>

#include "io/event_loop.h"
#include "node/links.h"
#include "node/step.h"
#include "protocol/launch.h"

namespace pmix_custom {

// Changes the transport to TCP, as stock would, if its switch asks for a UCX that is not installed. Returns a warning.
std::optional<std::string> do_without_ucx(Settings& settings);

Result<std::unique_ptr<Transport>> open_transport(EventLoop& loop, const Step& step, const launch::SiteInfo& site,
                                                  Uplink& uplink);

}  // namespace pmix_custom
