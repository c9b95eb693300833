#include "base/wire.h"

#include <algorithm>
#include <span>

namespace pmix_custom::wire {
namespace {

// Below this size a copy is cheaper than one more part to track and gather.
constexpr size_t share_from_bytes = 2048;

// A record's length is one byte, or else this byte and 32 bits.
constexpr uint8_t long_record = UINT8_MAX;

}  // namespace

void Writer::put(const std::string& text) {
    put(static_cast<uint32_t>(text.size()));
    copied_ += text;
}

void Writer::put(const Bytes& bytes) {
    put(static_cast<uint32_t>(bytes.size()));
    append(bytes);
}

void Writer::put(const Rope& rope) {
    put(static_cast<uint32_t>(rope.size()));
    for (const Bytes& part : rope.parts()) append(part);
}

void Writer::append(const Bytes& bytes) {
    if (bytes.size() < share_from_bytes) {
        copied_ += bytes.view();
    } else {
        shared_.push_back({copied_.size(), bytes});
    }
}

// The record is all that has been put after the one byte at `start`.
void Writer::set_length_at(size_t start) {
    const auto inside = std::span(std::ranges::upper_bound(shared_, start, {}, &Shared::place), shared_.end());
    size_t length = copied_.size() - start - 1;
    for (const Shared& part : inside) length += part.bytes.size();
    store(&copied_[start], static_cast<uint8_t>(std::min<size_t>(length, long_record)));
    if (length < long_record) return;

    copied_.insert(start + 1, sizeof(uint32_t), '\0');
    store(&copied_[start + 1], static_cast<uint32_t>(length));
    for (Shared& part : inside) part.place += sizeof(uint32_t);
}

Rope Writer::finish() && {
    if (copied_.empty()) return {};
    const Bytes copied(std::move(copied_));
    Rope whole;
    size_t done = 0;
    for (Shared& part : shared_) {
        whole.append(copied.slice(done, part.place - done));
        whole.append(std::move(part.bytes));
        done = part.place;
    }
    whole.append(copied.slice(done));
    return whole;
}

void Reader::get(std::string& text) {
    text = take(read<uint32_t>());
}

void Reader::get(Bytes& bytes) {
    const size_t size = take(read<uint32_t>()).size();
    bytes = input_.slice(position_ - size, size);
}

void Reader::get(Rope& rope) {
    rope = read<Bytes>();
}

std::string_view Reader::take(size_t size) {
    good_ = good_ && size <= end_ - position_;
    if (!good_) return {};
    position_ += size;
    return input_.view().substr(position_ - size, size);
}

size_t Reader::end_of_record() {
    size_t length = read<uint8_t>();
    if (length == long_record) length = read<uint32_t>();
    good_ = good_ && length <= end_ - position_;
    return position_ + (good_ ? length : 0);
}

bool Reader::make_room(size_t item_bytes) {
    good_ = good_ && item_bytes <= room_for_items_;
    if (good_) room_for_items_ -= item_bytes;
    return good_;
}

}  // namespace pmix_custom::wire
