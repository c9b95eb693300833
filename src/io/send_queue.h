// The sending half of the engine: frames cut into chunks, in the order in which they will leave.
// It hands completions back instead of calling them, so that its owner chooses a safe moment.
#pragma once

#include <sys/uio.h>

#include <deque>
#include <span>
#include <vector>

#include "io/chunk.h"
#include "io/frame.h"

namespace pmix_custom {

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
