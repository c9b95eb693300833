// Opens the transport that the settings choose for the links between nodes.
#pragma once

#include <memory>

#include "io/event_loop.h"
#include "node/links.h"
#include "node/step.h"
#include "protocol/launch.h"

namespace pmix_custom {

Result<std::unique_ptr<Transport>> open_transport(EventLoop& loop, const Step& step, const launch::SiteInfo& site,
                                                  Uplink& uplink);

}  // namespace pmix_custom
