// The two halves of the engine, which turn bytes into frames and frames into bytes. Neither does any I/O.
#pragma once

#include <sys/uio.h>

#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/frame.h"

namespace pmix_custom {

// The receiving half of the engine. It resumes at any byte, and knows nothing of where bytes come from.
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

// The sending half of the engine: frames cut into chunks, in the order in which they will leave. Completions are handed
// back instead of being called, so that its owner chooses a safe moment.
class SendQueue {
public:
    using Completions = std::vector<Callback<>>;

    void push(const Frame& frame, Priority priority, Callback<> done);

    // Points `vectors` at the next bytes to send. Returns those that it used.
    std::span<const iovec> gather(std::span<iovec> vectors) const;

    // `bytes` have been sent. Adds the completion of each frame that is now wholly gone.
    void consume(size_t bytes, Completions& finished);

    // Drops everything.
    Completions clear();

    bool empty() const { return chunks_.empty(); }
    size_t bytes() const { return bytes_; }

private:
    struct Chunk {
        ChunkHeader::Encoded header{};
        Rope body;
        bool urgent = false;
        Callback<> done;  // on a frame's last chunk

        size_t size() const { return header.size() + body.size(); }
    };

    std::deque<Chunk> chunks_;
    size_t front_sent_ = 0;
    size_t bytes_ = 0;
};

}  // namespace pmix_custom
