// Payloads are shared, never copied, on their way from one socket to many.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_custom {

// An immutable view that keeps its storage alive.
class Bytes {
public:
    Bytes() = default;
    explicit Bytes(std::string content);
    Bytes(std::shared_ptr<const void> owner, std::string_view view) : owner_(std::move(owner)), view_(view) {}

    const char* data() const { return view_.data(); }
    size_t size() const { return view_.size(); }
    bool empty() const { return view_.empty(); }
    std::string_view view() const { return view_; }
    Bytes slice(size_t offset, size_t size = std::string_view::npos) const {
        return {owner_, view_.substr(offset, size)};
    }

    bool operator==(const Bytes& other) const { return view_ == other.view_; }

private:
    std::shared_ptr<const void> owner_;
    std::string_view view_;
};

// Uninitialised storage that is filled once and then shared as Bytes.
class Buffer {
public:
    Buffer() = default;
    explicit Buffer(size_t size);

    size_t size() const { return size_; }
    std::span<char> span() { return {storage_.get(), size_}; }
    Bytes share() const { return {storage_, {storage_.get(), size_}}; }

private:
    std::shared_ptr<char[]> storage_;
    size_t size_ = 0;
};

// Makes glibc keep large freed buffers. Otherwise it returns each to the kernel, and the next payload pays for new
// pages, which a fabric must also register anew.
void keep_freed_buffers();
// Returns to the kernel what has been kept so far.
void release_freed_buffers();

// A sequence of bytes held in several parts, none of them empty.
class Rope {
public:
    Rope() = default;
    Rope(Bytes bytes) { append(std::move(bytes)); }  // NOLINT(google-explicit-constructor): a rope of one part

    void append(Bytes bytes);
    void append(const Rope& other);

    size_t size() const { return size_; }
    const std::vector<Bytes>& parts() const { return parts_; }

    // Copies only if there is more than one part.
    Bytes flatten() const;

private:
    std::vector<Bytes> parts_;
    size_t size_ = 0;
};

}  // namespace pmix_custom
