#include "base/bytes.h"

#include <malloc.h>

#include <algorithm>

namespace pmix_custom {

Bytes::Bytes(std::string content) {
    auto owner = std::make_shared<const std::string>(std::move(content));
    view_ = *owner;
    owner_ = std::move(owner);
}

Buffer::Buffer(size_t size)
    : storage_(size > 0 ? std::make_unique_for_overwrite<char[]>(size) : nullptr), size_(size) {}

void keep_freed_buffers() {
    constexpr int kept_bytes = 64 << 20;
    mallopt(M_MMAP_THRESHOLD, kept_bytes / 2);
    mallopt(M_TRIM_THRESHOLD, kept_bytes);
    // Another thread's own heap would grow by one system call a page.
    mallopt(M_ARENA_MAX, 1);
}

void release_freed_buffers() {
    malloc_trim(0);
}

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
