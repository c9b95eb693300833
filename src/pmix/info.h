// libpmix's key-value arrays, owned and borrowed.
#pragma once

#include <pmix.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/result.h"

namespace pmix_custom::pmix {

// An array of an upcall, which dies with it.
class InfoView {
public:
    InfoView(const pmix_info_t* items, size_t count) : items_(items, items == nullptr ? 0 : count) {}

    auto begin() const { return items_.begin(); }
    auto end() const { return items_.end(); }

    const pmix_value_t* find(std::string_view key) const;
    bool flag(std::string_view key) const;
    std::optional<int64_t> number(std::string_view key) const;
    std::optional<std::string> text(std::string_view key) const;

    // Whether the client insists, by PMIX_INFO_REQD, on a directive that is not among `known`.
    bool requires_more_than(std::initializer_list<std::string_view> known) const;

private:
    std::span<const pmix_info_t> items_;
};

// Every add() copies its value.
class InfoList {
public:
    InfoList() = default;
    InfoList(InfoList&& other) noexcept : items_(std::exchange(other.items_, {})) {}
    InfoList& operator=(InfoList&& other) noexcept {
        items_.swap(other.items_);
        return *this;
    }
    ~InfoList();

    InfoList& add(const char* key, const void* value, pmix_data_type_t type);
    InfoList& add(const pmix_info_t& item);
    InfoList& add_flag(const char* key, bool value) { return add(key, &value, PMIX_BOOL); }
    InfoList& add_u16(const char* key, uint32_t value);
    InfoList& add_u32(const char* key, uint32_t value) { return add(key, &value, PMIX_UINT32); }
    InfoList& add_size(const char* key, size_t value) { return add(key, &value, PMIX_SIZE); }
    InfoList& add_rank(const char* key, pmix_rank_t value) { return add(key, &value, PMIX_PROC_RANK); }
    InfoList& add_text(const char* key, const std::string& value) { return add(key, value.c_str(), PMIX_STRING); }
    InfoList& add_list(const char* key, InfoList nested);

    template <class T>
    InfoList& add_array(const char* key, const std::vector<T>& items, pmix_data_type_t type) {
        const pmix_data_array_t array{type, items.size(), const_cast<T*>(items.data())};
        return add(key, &array, PMIX_DATA_ARRAY);
    }

    pmix_info_t* data() { return items_.empty() ? nullptr : items_.data(); }
    size_t size() const { return items_.size(); }
    InfoView view() const { return {items_.data(), items_.size()}; }

    // For another node of the step, which has the same series of libpmix.
    Result<Bytes> pack() const;
    static Result<InfoList> unpack(const Bytes& packed);
    // Fills an empty list with the next `count` items of a buffer.
    bool unpack_items(pmix_data_buffer_t& buffer, size_t count);

private:
    std::vector<pmix_info_t> items_;
};

std::string_view key_of(const pmix_info_t& item);

// For unpacking `bytes`, which it does not own.
pmix_data_buffer_t buffer_over(std::string_view bytes);

}  // namespace pmix_custom::pmix
