#include "base/bytes.h"

#include <algorithm>

namespace pmix_custom {

Bytes::Bytes(std::string content) {
    auto owner = std::make_shared<const std::string>(std::move(content));
    view_ = *owner;
    owner_ = std::move(owner);
}

Buffer::Buffer(size_t size)
    : storage_(size > 0 ? std::make_shared_for_overwrite<char[]>(size) : nullptr), size_(size) {}

void Rope::append(Bytes bytes) {
    if (bytes.empty()) return;
    size_ += bytes.size();
    parts_.push_back(std::move(bytes));
}

void Rope::append(const Rope& other) {
    for (const Bytes& part : other.parts_) append(part);
}

Bytes Rope::flatten() const {
    if (parts_.size() == 1) return parts_.front();
    Buffer whole(size_);
    char* next = whole.span().data();
    for (const Bytes& part : parts_) next = std::copy_n(part.data(), part.size(), next);
    return whole.share();
}

}  // namespace pmix_custom
