#include "io/send_queue.h"

#include <algorithm>

namespace pmix_custom {

void SendQueue::push(const Frame& frame, Priority priority, Callback<> done) {
    const bool urgent = priority == Priority::urgent;
    auto place = chunks_.end();
    if (urgent) {
        // Behind the chunk that has begun to leave, and behind earlier urgent frames.
        place = std::find_if_not(chunks_.begin() + (front_sent_ > 0 ? 1 : 0), chunks_.end(),
                                 [](const Chunk& chunk) { return chunk.urgent; });
    }

    auto part = frame.payload.parts().begin();
    size_t part_used = 0;
    size_t left = frame.payload.size();
    do {
        const size_t size = std::min(left, max_chunk_bytes);
        const ChunkHeader header{urgent, frame.type, frame.tag, static_cast<uint32_t>(frame.payload.size()),
                                 static_cast<uint32_t>(size)};
        Chunk chunk{header.encode(), {}, urgent, {}};
        while (chunk.body.size() < size) {
            const Bytes piece = part->slice(part_used, size - chunk.body.size());
            chunk.body.append(piece);
            part_used += piece.size();
            if (part_used == part->size()) {
                ++part;
                part_used = 0;
            }
        }
        left -= size;
        bytes_ += chunk.size();
        place = chunks_.insert(place, std::move(chunk)) + 1;
    } while (left > 0);
    std::prev(place)->done = std::move(done);
}

std::span<const iovec> SendQueue::gather(std::span<iovec> vectors) const {
    size_t used = 0;
    size_t skip = front_sent_;
    const auto add = [&](const char* data, size_t size) {
        const size_t skipped = std::min(skip, size);
        skip -= skipped;
        if (skipped < size && used < vectors.size()) {
            vectors[used++] = {const_cast<char*>(data + skipped), size - skipped};
        }
    };
    for (auto chunk = chunks_.begin(); chunk != chunks_.end() && used < vectors.size(); ++chunk) {
        add(chunk->header.data(), chunk->header.size());
        for (const Bytes& part : chunk->body.parts()) add(part.data(), part.size());
    }
    return vectors.first(used);
}

void SendQueue::consume(size_t bytes, Completions& finished) {
    bytes_ -= bytes;
    front_sent_ += bytes;
    while (!chunks_.empty() && front_sent_ >= chunks_.front().size()) {
        front_sent_ -= chunks_.front().size();
        if (chunks_.front().done) finished.push_back(std::move(chunks_.front().done));
        chunks_.pop_front();
    }
}

SendQueue::Completions SendQueue::clear() {
    Completions dropped;
    for (Chunk& chunk : chunks_) {
        if (chunk.done) dropped.push_back(std::move(chunk.done));
    }
    chunks_.clear();
    front_sent_ = 0;
    bytes_ = 0;
    return dropped;
}

}  // namespace pmix_custom
