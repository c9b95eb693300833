#include "transport/fabric/outbox.h"

#include <algorithm>

#include "io/frame.h"

namespace pmix_custom::fabric {
namespace {

// Below this, copying is cheaper than the round trip for a `ready`.
constexpr size_t min_block_bytes = size_t{32} << 10U;
constexpr size_t preferred_block_bytes = size_t{1} << 20U;

// Each frame counts for this much more, so that empty frames fill the queue at the same rate as on a stream.
constexpr size_t bytes_per_frame = ChunkHeader::encoded_bytes;

}  // namespace

void Outbox::Outgoing::skip(size_t bytes) {
    uncut_bytes -= bytes;
    offset += bytes;
    if (offset == frame.payload.parts()[part].size()) {
        ++part;
        offset = 0;
    }
}

Outbox::Outbox(size_t max_block_bytes) : max_block_bytes_(std::min(max_block_bytes, preferred_block_bytes)) {}

void Outbox::push(const Frame& frame, Priority priority, Callback<> done) {
    Queue& queue = priority == Priority::urgent ? urgent_ : normal_;
    queue.push_back({.frame = frame, .done = std::move(done), .uncut_bytes = frame.payload.size()});
    bytes_ += bytes_per_frame + frame.payload.size();
}

std::optional<Draft> Outbox::next(uint64_t sequence) {
    const bool urgent = urgent_.cut < urgent_.size();
    Queue& queue = urgent ? urgent_ : normal_;
    if (queue.cut == queue.size()) return std::nullopt;

    Outgoing& outgoing = queue[queue.cut];
    const bool as_block = !urgent && outgoing.uncut_bytes > 0 && outgoing.rest_of_part().size() >= min_block_bytes;
    if (as_block && blocks_.size() >= max_blocks_in_flight) return std::nullopt;

    Draft draft = as_block ? offer_from(outgoing, sequence) : copy_from(outgoing, urgent);
    draft.header.sequence = sequence;
    draft.header.urgent = urgent;
    draft.header.type = outgoing.frame.type;
    draft.header.tag = outgoing.frame.tag;
    draft.header.frame_bytes = static_cast<uint32_t>(outgoing.frame.payload.size());
    if (outgoing.uncut_bytes == 0) ++queue.cut;
    return draft;
}

Draft Outbox::copy_from(Outgoing& outgoing, bool urgent) {
    size_t room = std::min(outgoing.uncut_bytes, Packet::max_body_bytes);
    Draft draft(PacketHeader::Kind::data, room);
    while (room > 0) {
        const Bytes rest = outgoing.rest_of_part();
        if (!urgent && rest.size() >= min_block_bytes) break;
        const std::string_view piece = rest.view().substr(0, room);
        draft.append(piece);
        outgoing.skip(piece.size());
        room -= piece.size();
        bytes_ -= piece.size();
    }
    return draft;
}

Draft Outbox::offer_from(Outgoing& outgoing, uint64_t sequence) {
    const Bytes block = outgoing.rest_of_part().slice(0, max_block_bytes_);
    outgoing.skip(block.size());
    ++outgoing.unsent_blocks;
    blocks_[sequence] = {block, &outgoing};

    Draft draft(PacketHeader::Kind::offer);
    draft.header.block = block.size();
    return draft;
}

Bytes Outbox::release_block(uint64_t sequence) {
    const auto found = blocks_.find(sequence);
    if (found == blocks_.end() || std::exchange(found->second.released, true)) return {};
    return found->second.bytes;
}

void Outbox::block_sent(uint64_t sequence) {
    const auto found = blocks_.find(sequence);
    if (found == blocks_.end()) return;
    bytes_ -= found->second.bytes.size();
    --found->second.owner->unsent_blocks;
    blocks_.erase(found);
}

bool Outbox::blocks_leaving() const {
    return std::any_of(blocks_.begin(), blocks_.end(), [](const auto& entry) { return entry.second.released; });
}

Outbox::Completions Outbox::take_finished() {
    Completions finished;
    for (Queue* queue : {&urgent_, &normal_}) {
        for (; queue->cut > 0 && queue->front().unsent_blocks == 0; --queue->cut) {
            if (queue->front().done) finished.push_back(std::move(queue->front().done));
            queue->pop_front();
            bytes_ -= bytes_per_frame;
        }
    }
    return finished;
}

Outbox::Completions Outbox::clear() {
    Completions dropped;
    blocks_.clear();
    for (Queue* queue : {&urgent_, &normal_}) {
        for (Outgoing& outgoing : *queue) {
            if (outgoing.done) dropped.push_back(std::move(outgoing.done));
        }
        queue->clear();
        queue->cut = 0;
    }
    bytes_ = 0;
    return dropped;
}

}  // namespace pmix_custom::fabric
