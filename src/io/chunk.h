// On a byte stream a frame travels as one or more chunks, so that an urgent frame never waits behind a large one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/wire.h"

namespace pmix_custom {

inline constexpr size_t max_chunk_bytes = size_t{256} << 10U;

struct ChunkHeader {
    static constexpr size_t encoded_bytes = 16;
    static constexpr uint8_t magic = 0xc5;
    using Encoded = std::array<char, encoded_bytes>;

    bool urgent = false;
    uint16_t type = 0;
    uint32_t tag = 0;
    uint32_t frame_bytes = 0;
    uint32_t chunk_bytes = 0;

    Encoded encode() const {
        Encoded raw{};
        wire::store(raw.data(), magic);
        wire::store(&raw[1], urgent);
        wire::store(&raw[2], type);
        wire::store(&raw[4], tag);
        wire::store(&raw[8], frame_bytes);
        wire::store(&raw[12], chunk_bytes);
        return raw;
    }

    static std::optional<ChunkHeader> decode(const Encoded& raw) {
        if (wire::load<uint8_t>(raw.data()) != magic || wire::load<uint8_t>(&raw[1]) > 1) return std::nullopt;
        return ChunkHeader{wire::load<bool>(&raw[1]), wire::load<uint16_t>(&raw[2]), wire::load<uint32_t>(&raw[4]),
                           wire::load<uint32_t>(&raw[8]), wire::load<uint32_t>(&raw[12])};
    }
};

}  // namespace pmix_custom
