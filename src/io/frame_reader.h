// The receiving half of the engine. It resumes at any byte, and knows nothing of where bytes come from.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "io/chunk.h"
#include "io/frame.h"

namespace pmix_custom {

class FrameReader {
public:
    // A frame, if this call completed one. After an error the reader is of no further use.
    using Parsed = Result<std::optional<Frame>>;

    void set_max_payload(uint32_t bytes) { max_payload_bytes_ = bytes; }

    // Where the next bytes belong: the rest of a header, or of a chunk in its frame's final buffer. Never empty.
    std::span<char> window();

    // `bytes` of the window have been filled.
    Parsed advance(size_t bytes);

    // Fills the window from the front of `input`, and removes what it took.
    Parsed feed(std::string_view& input);

    bool between_frames() const { return header_filled_ == 0 && !normal_ && !urgent_; }

private:
    struct Partial {
        ChunkHeader header;
        Buffer payload;
        size_t filled = 0;
    };

    Result<> begin_chunk();
    std::optional<Partial>& current() { return in_urgent_ ? urgent_ : normal_; }

    uint32_t max_payload_bytes_ = Limits{}.max_payload_bytes;
    ChunkHeader::Encoded header_{};
    size_t header_filled_ = 0;
    size_t chunk_left_ = 0;
    bool in_urgent_ = false;
    std::optional<Partial> normal_;
    std::optional<Partial> urgent_;
};

}  // namespace pmix_custom
