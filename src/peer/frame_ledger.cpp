#include "peer/frame_ledger.h"

#include "io/frame.h"

namespace pmix_custom {
namespace {

size_t cost_of(const Frame& frame) {
    return ChunkHeader::encoded_bytes + frame.payload.size();
}

}  // namespace

void FrameLedger::keep(Outgoing outgoing) {
    kept_bytes_ += cost_of(outgoing.frame);
    kept_.push_back(std::move(outgoing));
}

std::optional<FrameLedger::Outgoing> FrameLedger::next() {
    if (given_ == kept_.size()) return std::nullopt;
    Outgoing& kept = kept_[given_++];
    return Outgoing{kept.frame, kept.priority, std::exchange(kept.done, {})};
}

void FrameLedger::confirm(linking::Counts received) {
    while (given_ > 0 && forgotten_.of(kept_.front().priority) < received.of(kept_.front().priority)) forget_first();
}

void FrameLedger::forget_sent() {
    while (given_ > 0) forget_first();
}

void FrameLedger::forget_first() {
    ++forgotten_.of(kept_.front().priority);
    kept_bytes_ -= cost_of(kept_.front().frame);
    kept_.pop_front();
    --given_;
}

std::vector<Callback<>> FrameLedger::take_completions() {
    std::vector<Callback<>> completions;
    for (Outgoing& kept : kept_) {
        if (kept.done) completions.push_back(std::exchange(kept.done, {}));
    }
    return completions;
}

std::optional<linking::Resume> FrameLedger::new_connection() {
    given_ = 0;
    position_ = {};
    if (forgotten_ == linking::Counts{}) return std::nullopt;
    return linking::Resume{forgotten_};
}

bool FrameLedger::resume_at(linking::Counts position) {
    position_ = position;
    return position.normal <= received_.normal && position.urgent <= received_.urgent;
}

bool FrameLedger::admit(const Frame& frame) {
    ++unconfirmed_frames_;
    unconfirmed_bytes_ += cost_of(frame);
    if (position_.of(frame.came_as)++ < received_.of(frame.came_as)) return false;
    ++received_.of(frame.came_as);
    return true;
}

linking::Received FrameLedger::confirmation() {
    unconfirmed_frames_ = unconfirmed_bytes_ = 0;
    return {received_};
}

}  // namespace pmix_custom
