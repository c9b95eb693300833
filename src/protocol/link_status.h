// One link, as `pmix-custom status` shows it.
#pragma once

#include <string>
#include <tuple>

#include "protocol/peer_id.h"

namespace pmix_custom {

struct LinkStatus {
    PeerId peer{};
    std::string state;
    uint64_t queued_bytes = 0;
    uint64_t sent_bytes = 0;  // of payloads
    uint64_t received_bytes = 0;

    static auto fields(auto& m) { return std::tie(m.peer, m.state, m.queued_bytes, m.sent_bytes, m.received_bytes); }
};

}  // namespace pmix_custom
