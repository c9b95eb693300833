#include "io/framing.h"

#include <algorithm>

namespace pmix_custom {

std::span<char> FrameReader::window() {
    if (chunk_left_ == 0) return std::span(header_).subspan(header_filled_);
    Partial& frame = current().value();
    return frame.payload.span().subspan(frame.filled, chunk_left_);
}

FrameReader::Parsed FrameReader::advance(size_t bytes) {
    if (chunk_left_ > 0) {
        chunk_left_ -= bytes;
        current()->filled += bytes;
    } else {
        header_filled_ += bytes;
        if (header_filled_ < header_.size()) return std::nullopt;
        header_filled_ = 0;
        if (auto begun = begin_chunk(); !begun) return failure_of(begun);
    }
    if (current()->filled < current()->payload.size()) return std::nullopt;
    Frame frame{current()->header.type, current()->header.tag, current()->payload.share(), urgent_if(in_urgent_)};
    current().reset();
    return frame;
}

FrameReader::Parsed FrameReader::feed(std::string_view& input) {
    const std::span<char> into = window();
    const size_t bytes = input.copy(into.data(), into.size());
    input.remove_prefix(bytes);
    return advance(bytes);
}

Result<> FrameReader::begin_chunk() {
    const auto header = ChunkHeader::decode(header_);
    if (!header) return fail(Errc::malformed, "it does not speak our protocol");
    in_urgent_ = header->urgent;
    const size_t limit =
        in_urgent_ ? std::min<size_t>(max_payload_bytes_, max_urgent_payload_bytes) : max_payload_bytes_;
    if (header->frame_bytes > limit) {
        return fail(Errc::too_large, "a frame of {} bytes is over the limit of {}", header->frame_bytes, limit);
    }

    std::optional<Partial>& frame = current();
    if (!frame) frame = Partial{*header, Buffer(header->frame_bytes)};
    const bool same_frame = frame->header.type == header->type && frame->header.tag == header->tag &&
                            frame->header.frame_bytes == header->frame_bytes;
    const size_t frame_left = frame->payload.size() - frame->filled;
    if (!same_frame || header->chunk_bytes > frame_left || (header->chunk_bytes == 0 && frame_left > 0)) {
        return fail(Errc::malformed, "a chunk does not fit its frame");
    }
    chunk_left_ = header->chunk_bytes;
    return {};
}

void SendQueue::push(const Frame& frame, Priority priority, Callback<> done) {
    const bool urgent = priority == Priority::urgent;
    auto place = chunks_.end();
    if (urgent) {
        // An urgent frame goes behind the chunk that has begun to leave, and behind earlier urgent frames.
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
