// The frame, which is what every link carries, and its limits.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/bytes.h"
#include "base/result.h"
#include "base/wire.h"

namespace pmix_custom {

// Urgent frames overtake normal ones. Each kind keeps its own order.
enum class Priority : uint8_t { normal, urgent };

struct Frame {
    uint16_t type = 0;
    uint32_t tag = 0;                     // pairs a reply with its request
    Rope payload;                         // of one part at most, when received
    Priority came_as = Priority::normal;  // set by the link that received it
};

constexpr Priority urgent_if(bool urgent) {
    return urgent ? Priority::urgent : Priority::normal;
}

enum class CloseMode : uint8_t {
    soft,  // send what is queued, then wait for the other side to close
    hard,  // drop it, and reset
};

inline constexpr size_t max_urgent_payload_bytes = size_t{64} << 10U;

// Whether a link takes a frame to send, given its first error and whether it is closing.
inline Result<> check_sendable(const Frame& frame, Priority priority, const std::optional<Error>& error, bool closing) {
    if (error) return Failure(*error);
    if (closing) return fail(Errc::closed, "the link is closing");
    if (frame.payload.size() <= (priority == Priority::urgent ? max_urgent_payload_bytes : UINT32_MAX)) return {};
    return fail(Errc::too_large, "a frame of {} bytes is too large to send", frame.payload.size());
}

// The defaults suit a stranger: enough for a handshake.
struct Limits {
    uint32_t max_payload_bytes = 256;  // of a frame received
    size_t max_queued_bytes = 4096;    // of frames not yet sent

    static Limits for_payloads_of(uint32_t bytes) { return {bytes, 4 * size_t{bytes} + (size_t{64} << 20U)}; }
};

// Either call may send on, close, re-attach or destroy the link that makes it.
class FrameReceiver {
public:
    virtual ~FrameReceiver() = default;
    virtual void on_frame(Frame frame) = 0;

    // on_closed is the receiver's last call. The code is `closed` after an orderly close by either side.
    virtual void on_closed(const Error& reason) = 0;
};

// On a byte stream a frame travels as one or more chunks, so that an urgent frame never waits behind a large one.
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
