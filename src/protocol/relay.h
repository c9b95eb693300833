// What the two ends of a tunnel through the coordinator say to each other.
#pragma once

#include <cstdint>
#include <tuple>

#include "base/bytes.h"

namespace pmix_custom {

struct RelayPacket {
    enum class Kind : uint8_t { open, data, credit, finish, reset };

    Kind kind = Kind::data;
    uint32_t tunnel = 0;  // numbered by the side that dialled
    bool from_dialler = false;
    uint32_t credit_bytes = 0;
    Bytes data;

    // What a carrier returns for a packet that it can't deliver.
    RelayPacket bounce() const { return {Kind::reset, tunnel, !from_dialler, 0, {}}; }

    static auto fields(auto& m) { return std::tie(m.kind, m.tunnel, m.from_dialler, m.credit_bytes, m.data); }
};

}  // namespace pmix_custom
