#include "pmix/workarounds/packing.h"

#include <cstdlib>
#include <new>

#include "pmix/workarounds/release.h"

namespace pmix_custom::pmix {
namespace {

// Every call of PMIx_Data_pack begins with the count of its items, and a count of 1 takes this much.
constexpr size_t count_bytes = 1;

std::optional<std::string> try_to_pack(const void* item, pmix_data_type_t type) {
    pmix_data_buffer_t buffer{};
    const pmix_status_t status = PMIx_Data_pack(nullptr, &buffer, const_cast<void*>(item), 1, type);
    const std::unique_ptr<char, void (*)(void*)> owner(buffer.base_ptr, std::free);
    if (status != PMIX_SUCCESS) return std::nullopt;
    return std::string(buffer.base_ptr, buffer.bytes_used);
}

// Packs a value of a type that only a lack of memory can fail.
template <class T>
std::string packed(const T& item, pmix_data_type_t type) {
    auto bytes = try_to_pack(static_cast<const void*>(&item), type);
    if (!bytes) throw std::bad_alloc();
    return std::move(*bytes);
}

// A byte object is its size and its bytes.
std::string byte_object(const std::string& head, std::string_view rest = {}) {
    return packed(head.size() + rest.size(), PMIX_SIZE).append(head).append(rest);
}

// A row of byte objects, each with a process and its values.
std::string pack_processes(const std::string& nspace, std::span<const modex::PackedRank> ranks) {
    pmix_proc_t proc{};
    nspace.copy(proc.nspace, PMIX_MAX_NSLEN);
    std::string row;
    for (const modex::PackedRank& one : ranks) {
        proc.rank = one.rank;
        row += byte_object(packed(proc, PMIX_PROC), one.values);
    }
    return row;
}

std::optional<std::string> unpack_text(pmix_data_buffer_t& buffer) {
    char* text = nullptr;
    int32_t one = 1;
    if (PMIx_Data_unpack(nullptr, &buffer, static_cast<void*>(&text), &one, PMIX_STRING) != PMIX_SUCCESS)
        return std::nullopt;
    const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
    return text == nullptr ? "" : text;
}

}  // namespace

// libpmix packs a key and its value under one count.
std::optional<fence::PackedValue> pack_value(const pmix_info_t& item) {
    const auto value = try_to_pack(&item.value, PMIX_VALUE);
    if (!value) return std::nullopt;
    std::string bytes = packed(static_cast<const char*>(item.key), PMIX_STRING);
    const size_t key_bytes = key_of(item).size();
    const size_t key_at = bytes.size() - key_bytes - 1;
    bytes.append(*value, count_bytes);
    return fence::PackedValue{Bytes(std::move(bytes)), static_cast<uint16_t>(key_at), static_cast<uint16_t>(key_bytes)};
}

// Text is packed as its length, its letters and a null.
bool has_packed_text(std::string_view data, const std::string& text) {
    return data.find(packed(text.c_str(), PMIX_STRING).substr(count_bytes)) != std::string_view::npos;
}

std::optional<GetRequest> unpack_get(std::string_view request) {
    pmix_data_buffer_t buffer = buffer_over(request);
    auto nspace = unpack_text(buffer);
    if (!nspace) return std::nullopt;
    GetRequest get{std::move(*nspace)};
    size_t count = 0;
    int32_t one = 1;
    if (PMIx_Data_unpack(nullptr, &buffer, &get.rank, &one, PMIX_PROC_RANK) != PMIX_SUCCESS ||
        PMIx_Data_unpack(nullptr, &buffer, &count, &one, PMIX_SIZE) != PMIX_SUCCESS ||
        !get.directives.unpack_items(buffer, count)) {
        return std::nullopt;
    }
    if (buffer.unpack_ptr == buffer.pack_ptr) return get;
    auto key = unpack_text(buffer);
    if (!key) return std::nullopt;
    get.key = std::move(*key);
    return get;
}

Bytes pack_reply(const std::string& nspace, std::span<const modex::PackedRank> ranks) {
    return Bytes(pack_processes(nspace, ranks));
}

// The blob begins with a flag for "collected". libpmix 6 names processes in full, and may compress the rest.
Bytes pack_blob(const std::string& nspace, std::span<const modex::PackedRank> ranks) {
    std::string blob = packed(uint8_t{1}, PMIX_BYTE);
    if (library_major() >= 6)
        return Bytes(byte_object(packed(false, PMIX_BOOL), byte_object(blob, pack_processes(nspace, ranks))));
    for (const modex::PackedRank& one : ranks) blob += byte_object(packed(one.rank, PMIX_PROC_RANK), one.values);
    return Bytes(byte_object(blob));
}

}  // namespace pmix_custom::pmix
