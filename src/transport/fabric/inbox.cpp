#include "transport/fabric/inbox.h"

#include <algorithm>

namespace pmix_custom::fabric {
namespace {

using Kind = PacketHeader::Kind;

constexpr size_t max_partial_frames = 2 * max_blocks_in_flight;

}  // namespace

void Inbox::set_max_payload(uint32_t bytes) {
    max_payload_bytes_ = bytes;
    // The window never narrows: the peer may already have used it.
    if (bytes > Packet::max_body_bytes) window_ = wide_window;
}

Result<> Inbox::add(Packet packet) {
    // A link that is destroyed can't wait for room for its finish.
    const uint64_t room = window_ + (packet.header.kind == Kind::finish ? 1 : 0);
    const uint64_t sequence = packet.header.sequence;
    if (sequence - taken_ < room && waiting_.emplace(sequence, std::move(packet)).second) return {};
    return fail(Errc::malformed, "a packet is repeated, or outside the window");
}

Inbox::Parsed Inbox::next() {
    while (normal_.empty() || !normal_.front().complete()) {
        const auto head = waiting_.find(taken_);
        if (head == waiting_.end()) return Nothing{};
        if (head->second.header.kind == Kind::finish) return finish();
        if (must_wait(head->second.header)) return Nothing{};

        Parsed parsed = take(head->second);
        waiting_.erase(head);
        ++taken_;
        if (!parsed || !std::holds_alternative<Nothing>(*parsed)) return parsed;
    }
    // The limit may have been lowered since the frame began.
    if (auto fits = check_size(normal_.front().first); !fits) return failure_of(fits);
    Frame frame = normal_.front().frame();
    normal_.pop_front();
    return frame;
}

void Inbox::block_landed(uint64_t sequence) {
    if (const auto block = blocks_.extract(sequence)) --block.mapped()->missing_blocks;
}

bool Inbox::starts_frame(const PacketHeader& header) const {
    return header.urgent ? !urgent_ : normal_.empty() || normal_.back().announced();
}

bool Inbox::must_wait(const PacketHeader& header) const {
    if (header.kind == Kind::offer && blocks_.size() >= max_blocks_in_flight) return true;
    if (header.urgent || normal_.empty() || !starts_frame(header)) return false;
    // The frames ahead of it may yet raise the limit.
    return normal_.size() >= max_partial_frames || header.frame_bytes > max_payload_bytes_;
}

Result<> Inbox::check_size(const PacketHeader& header) const {
    const size_t limit = std::min<size_t>(max_payload_bytes_, header.urgent ? max_urgent_payload_bytes : SIZE_MAX);
    if (header.frame_bytes <= limit) return {};
    return fail(Errc::too_large, "a frame of {} bytes is over the limit of {}", header.frame_bytes, limit);
}

Inbox::Parsed Inbox::take(const Packet& packet) {
    const PacketHeader& header = packet.header;
    const bool offer = header.kind == Kind::offer;
    if (starts_frame(header)) {
        if (auto fits = check_size(header); !fits) return failure_of(fits);
        const bool whole = !offer && packet.body.size() == header.frame_bytes;
        if (whole && (header.urgent || normal_.empty()))
            return Frame{header.type, header.tag, packet.body, urgent_if(header.urgent)};
        if (header.urgent) {
            urgent_ = {header, Buffer(header.frame_bytes)};
        } else {
            normal_.push_back({header, Buffer(header.frame_bytes)});
        }
    }

    Partial& partial = header.urgent ? urgent_.value() : normal_.back();
    const std::span<char> rest = partial.payload.span().subspan(partial.announced_bytes);
    const uint64_t size = offer ? header.block : packet.body.size();
    const bool same_frame = partial.first.type == header.type && partial.first.tag == header.tag &&
                            partial.first.frame_bytes == header.frame_bytes;
    if (!same_frame || size > rest.size() || (size == 0 && (offer || !rest.empty())) || (offer && header.urgent)) {
        return fail(Errc::malformed, "a packet does not fit its frame");
    }
    partial.announced_bytes += size;

    if (offer) {
        ++partial.missing_blocks;
        blocks_[header.sequence] = &partial;
        return Offer{header.sequence, {partial.payload, rest.first(size)}};
    }
    std::copy_n(packet.body.data(), size, rest.data());
    if (!header.urgent || !partial.complete()) return Nothing{};
    Frame frame = partial.frame();
    urgent_.reset();
    return frame;
}

Inbox::Parsed Inbox::finish() const {
    if (!blocks_.empty()) return Nothing{};
    if (between_frames()) return Finished{};
    return fail("the connection was closed in the middle of a frame");
}

}  // namespace pmix_custom::fabric
