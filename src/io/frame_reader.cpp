#include "io/frame_reader.h"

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

}  // namespace pmix_custom
