// One link, as `pmix-custom status` shows it.
#pragma once

#include <array>
#include <tuple>

#include "protocol/peer_id.h"

namespace pmix_custom {

struct LinkStatus {
    // A link is `stalled` if it can connect, but does not deliver what it owes.
    enum class State : uint8_t { idle, connecting, connected, left, lost, stalled };

    PeerId peer{};
    State state{};
    uint64_t queued_bytes = 0;
    uint64_t sent_bytes = 0;  // of payloads
    uint64_t received_bytes = 0;

    static auto fields(auto& m) { return std::tie(m.peer, m.state, m.queued_bytes, m.sent_bytes, m.received_bytes); }
};

constexpr const char* name_of(LinkStatus::State state) {
    constexpr std::array names = {"idle", "connecting", "connected", "left", "lost", "stalled"};
    return static_cast<size_t>(state) < names.size() ? names[static_cast<size_t>(state)] : "unknown";
}

}  // namespace pmix_custom
