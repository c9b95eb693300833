#include "pmix/info.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

namespace pmix_custom::pmix {
namespace {

// Zeroed, for libpmix to free.
template <class T>
T* allocate(size_t count) {
    void* block = std::calloc(std::max<size_t>(count, 1), sizeof(T));
    if (block == nullptr) throw std::bad_alloc();
    return static_cast<T*>(block);
}

}  // namespace

std::string_view key_of(const pmix_info_t& item) {
    return {item.key, strnlen(item.key, sizeof item.key)};
}

const pmix_value_t* InfoView::find(std::string_view key) const {
    const auto found = std::find_if(begin(), end(), [&](const pmix_info_t& item) { return key_of(item) == key; });
    return found == end() ? nullptr : &found->value;
}

bool InfoView::flag(std::string_view key) const {
    // By the standard, a key without a value is true.
    const pmix_value_t* value = find(key);
    return value != nullptr && (value->type == PMIX_UNDEF || (value->type == PMIX_BOOL && value->data.flag));
}

bool InfoView::requires_more_than(std::initializer_list<std::string_view> known) const {
    return std::any_of(begin(), end(), [&](const pmix_info_t& item) {
        // libpmix marks what it has carried out itself.
        const bool open = (item.flags & (PMIX_INFO_REQD | PMIX_INFO_REQD_PROCESSED)) == PMIX_INFO_REQD;
        return open && std::find(known.begin(), known.end(), key_of(item)) == known.end();
    });
}

// Clients are lax about the width of a number.
std::optional<int64_t> InfoView::number(std::string_view key) const {
    const pmix_value_t* value = find(key);
    switch (value == nullptr ? PMIX_UNDEF : value->type) {
        case PMIX_INT:
        case PMIX_INT32:
        case PMIX_STATUS:
            return value->data.int32;
        case PMIX_UINT:
        case PMIX_UINT32:
            return value->data.uint32;
        case PMIX_SIZE:
            return static_cast<int64_t>(value->data.size);
        case PMIX_INT64:
        case PMIX_UINT64:
            return value->data.int64;
        case PMIX_INT16:
            return value->data.int16;
        case PMIX_UINT16:
            return value->data.uint16;
        case PMIX_UINT8:
        case PMIX_DATA_RANGE:
        case PMIX_PERSIST:
        case PMIX_SCOPE:
            return value->data.uint8;
        default:
            return std::nullopt;
    }
}

std::optional<std::string> InfoView::text(std::string_view key) const {
    const pmix_value_t* value = find(key);
    if (value == nullptr || value->type != PMIX_STRING || value->data.string == nullptr) return std::nullopt;
    return value->data.string;
}

InfoList::~InfoList() {
    for (pmix_info_t& item : items_) PMIx_Value_destruct(&item.value);
}

InfoList& InfoList::add(const char* key, const void* value, pmix_data_type_t type) {
    if (PMIx_Info_load(&items_.emplace_back(), key, value, type) != PMIX_SUCCESS) throw std::bad_alloc();
    return *this;
}

InfoList& InfoList::add(const pmix_info_t& item) {
    pmix_info_t& copy = items_.emplace_back();
    key_of(item).copy(copy.key, PMIX_MAX_KEYLEN);
    copy.flags = item.flags & (PMIX_INFO_REQD | PMIX_INFO_QUALIFIER);
    if (PMIx_Value_xfer(&copy.value, &item.value) != PMIX_SUCCESS) copy.value.type = PMIX_UNDEF;
    return *this;
}

InfoList& InfoList::add_u16(const char* key, uint32_t value) {
    const auto narrow = static_cast<uint16_t>(value);
    return add(key, &narrow, PMIX_UINT16);
}

// Moves the items rather than copying them, since there is one such list for every rank.
InfoList& InfoList::add_list(const char* key, InfoList nested) {
    pmix_info_t& item = items_.emplace_back();
    std::string_view(key).copy(item.key, PMIX_MAX_KEYLEN);
    item.value.data.darray = allocate<pmix_data_array_t>(1);
    item.value.type = PMIX_DATA_ARRAY;
    auto* items = allocate<pmix_info_t>(nested.size());
    std::copy(nested.items_.begin(), nested.items_.end(), items);
    *item.value.data.darray = {PMIX_INFO, nested.size(), items};
    nested.items_.clear();
    return *this;
}

Result<Bytes> InfoList::pack() const {
    pmix_data_buffer_t buffer{};
    auto count = static_cast<int32_t>(items_.size());
    pmix_status_t status = PMIx_Data_pack(nullptr, &buffer, &count, 1, PMIX_INT32);
    if (status == PMIX_SUCCESS && count > 0) {
        status = PMIx_Data_pack(nullptr, &buffer, const_cast<pmix_info_t*>(items_.data()), count, PMIX_INFO);
    }
    Bytes packed(std::shared_ptr<char>(buffer.base_ptr, std::free), {buffer.base_ptr, buffer.bytes_used});
    if (status != PMIX_SUCCESS) return fail(Errc::malformed, "can't pack a value: {}", PMIx_Error_string(status));
    return packed;
}

Result<InfoList> InfoList::unpack(const Bytes& packed) {
    pmix_data_buffer_t buffer = buffer_over(packed.view());
    int32_t count = 0;
    int32_t one = 1;
    InfoList list;
    if (PMIx_Data_unpack(nullptr, &buffer, &count, &one, PMIX_INT32) == PMIX_SUCCESS &&
        list.unpack_items(buffer, count))
        return list;
    return fail(Errc::malformed, "can't unpack a value");
}

bool InfoList::unpack_items(pmix_data_buffer_t& buffer, size_t count) {
    if (count == 0 || count > buffer.bytes_used) return count == 0;
    items_.resize(count);
    auto unpacked = static_cast<int32_t>(count);
    return PMIx_Data_unpack(nullptr, &buffer, items_.data(), &unpacked, PMIX_INFO) == PMIX_SUCCESS;
}

pmix_data_buffer_t buffer_over(std::string_view bytes) {
    char* start = const_cast<char*>(bytes.data());
    return {start, start + bytes.size(), start, bytes.size(), bytes.size()};
}

}  // namespace pmix_custom::pmix
