#include "base/wire.h"

namespace pmix_custom::wire {
namespace {

// Below this size a copy is cheaper than one more part to track and gather.
constexpr size_t share_from_bytes = 2048;

}  // namespace

void Writer::put(const std::string& text) {
    put(static_cast<uint32_t>(text.size()));
    tail_ += text;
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
        tail_ += bytes.view();
        return;
    }
    seal_tail();
    sealed_.append(bytes);
}

void Writer::seal_tail() {
    if (!tail_.empty()) sealed_.append(Bytes(std::exchange(tail_, {})));
}

Rope Writer::finish() && {
    seal_tail();
    return std::move(sealed_);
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
    good_ = good_ && size <= input_.size() - position_;
    if (!good_) return {};
    position_ += size;
    return input_.view().substr(position_ - size, size);
}

}  // namespace pmix_custom::wire
