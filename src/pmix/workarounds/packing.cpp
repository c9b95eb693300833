#include "pmix/workarounds/packing.h"

#include <array>
#include <cstdlib>
#include <new>

#include "pmix/info.h"

namespace pmix_custom::pmix {
namespace {

// Every call of PMIx_Data_pack begins with the count of its items, and a count of 1 takes this much.
constexpr size_t count_bytes = 1;

class Packer {
public:
    Packer() = default;
    Packer(const Packer&) = delete;
    Packer& operator=(const Packer&) = delete;
    ~Packer() { std::free(buffer_.base_ptr); }

    bool put(const void* item, pmix_data_type_t type) {
        return PMIx_Data_pack(nullptr, &buffer_, const_cast<void*>(item), 1, type) == PMIX_SUCCESS;
    }
    bool put_text(const char* text) { return put(static_cast<const void*>(&text), PMIX_STRING); }
    std::string_view bytes() const { return {buffer_.base_ptr, buffer_.bytes_used}; }
    void clear() {
        buffer_.pack_ptr = buffer_.base_ptr;
        buffer_.bytes_used = 0;
    }

private:
    pmix_data_buffer_t buffer_{};
};

// It takes only single items of types whose unpacking allocates no more than the bytes that are left.
class Unpacker {
public:
    explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

    bool finished() const { return rest_.empty(); }

    template <class Number>
    std::optional<Number> number(pmix_data_type_t type) {
        char* start = const_cast<char*>(rest_.data());
        pmix_data_buffer_t buffer{start, start + rest_.size(), start, rest_.size(), rest_.size()};
        Number value{};
        int32_t one = 1;
        if (finished() || PMIx_Data_unpack(nullptr, &buffer, &value, &one, type) != PMIX_SUCCESS || one != 1)
            return std::nullopt;
        rest_.remove_prefix(std::min<size_t>(buffer.unpack_ptr - start, rest_.size()));
        return value;
    }

    // A field of a structure has no count of its own, so it is given one.
    template <class Number>
    std::optional<Number> field(pmix_data_type_t type, char count) {
        constexpr size_t longest_number = 10;
        const std::string counted = count + std::string(rest_.substr(0, longest_number));
        Unpacker one(counted);
        const auto value = one.number<Number>(type);
        if (value) rest_.remove_prefix(counted.size() - count_bytes - one.rest_.size());
        return value;
    }

    // A length, which counts the null, and then the letters and the null.
    std::optional<std::string_view> text_after(std::optional<int32_t> length) {
        if (!length || *length < 1 || static_cast<size_t>(*length) > rest_.size()) return std::nullopt;
        const std::string_view text = rest_.substr(0, *length - 1);
        if (rest_[text.size()] != '\0' || text.find('\0') != std::string_view::npos) return std::nullopt;
        rest_.remove_prefix(text.size() + 1);
        return text;
    }

    bool skip(std::string_view expected) {
        const bool is_there = rest_.starts_with(expected);
        if (is_there) rest_.remove_prefix(expected.size());
        return is_there;
    }

private:
    std::string_view rest_;
};

// How libpmix begins `count` items of any type.
std::string packed_count(int32_t count) {
    Packer packer;
    if (!packer.put(&count, PMIX_INT32)) throw std::bad_alloc();
    return std::string(packer.bytes().substr(count_bytes));
}

// An item is a key, flags, a type and a value. libpmix's own unpacking would allocate whatever a length asks for.
bool skip_harmless_directive(Unpacker& request, char one) {
    constexpr auto harmless = std::to_array<std::string_view>(
        {PMIX_IMMEDIATE, PMIX_OPTIONAL, PMIX_TIMEOUT, PMIX_GET_POINTER_VALUES, PMIX_GET_STATIC_VALUES});
    const auto key = request.text_after(request.field<int32_t>(PMIX_INT32, one));
    if (!key || std::ranges::count(harmless, *key) == 0 || !request.field<uint32_t>(PMIX_UINT32, one)) return false;
    switch (request.field<uint16_t>(PMIX_UINT16, one).value_or(PMIX_STRING)) {
        case PMIX_UNDEF:
            return true;
        case PMIX_BOOL:
            return request.field<uint8_t>(PMIX_UINT8, one).has_value();
        case PMIX_INT:
            return request.field<int>(PMIX_INT, one).has_value();
        case PMIX_INT32:
            return request.field<int32_t>(PMIX_INT32, one).has_value();
        case PMIX_UINT32:
            return request.field<uint32_t>(PMIX_UINT32, one).has_value();
        default:
            return false;
    }
}

}  // namespace

// libpmix packs a key and its value under one count.
std::optional<modex::Value> pack_value(const pmix_info_t& item) {
    Packer packer;
    if (!packer.put_text(item.key)) return std::nullopt;
    const size_t key_end = packer.bytes().size();
    if (!packer.put(&item.value, PMIX_VALUE)) return std::nullopt;
    std::string packed(packer.bytes().substr(0, key_end));
    packed += packer.bytes().substr(key_end + count_bytes);
    const size_t key_bytes = key_of(item).size();
    return modex::Value{Bytes(std::move(packed)), static_cast<uint16_t>(key_end - key_bytes - 1),
                        static_cast<uint16_t>(key_bytes)};
}

// Text is packed as its length, its letters and a null.
bool has_packed_text(std::string_view data, const std::string& text) {
    Packer packer;
    return packer.put_text(text.c_str()) && data.find(packer.bytes().substr(count_bytes)) != std::string_view::npos;
}

std::optional<GetRequest> unpack_get(std::string_view request) {
    static const char one = packed_count(1).front();
    constexpr size_t most_directives = 8;
    Unpacker rest(request);
    const auto nspace = rest.text_after(rest.number<int32_t>(PMIX_INT32));
    const auto rank = rest.number<pmix_rank_t>(PMIX_UINT32);
    const auto directives = rest.number<size_t>(PMIX_SIZE);
    if (!nspace || !rank || !directives || *directives > most_directives) return std::nullopt;
    if (*directives > 0 && !rest.skip(packed_count(static_cast<int32_t>(*directives)))) return std::nullopt;
    for (size_t done = 0; done < *directives; ++done) {
        if (!skip_harmless_directive(rest, one)) return std::nullopt;
    }
    const auto key = rest.finished() ? std::string_view() : rest.text_after(rest.number<int32_t>(PMIX_INT32));
    if (!key || !rest.finished()) return std::nullopt;
    return GetRequest{std::string(*nspace), *rank == PMIX_RANK_UNDEF ? std::nullopt : rank, std::string(*key)};
}

std::string pack_reply(const std::string& nspace, std::span<const modex::Parcel> parcels) {
    pmix_proc_t proc{};
    nspace.copy(proc.nspace, PMIX_MAX_NSLEN);
    std::string reply;
    Packer process;
    Packer size;
    for (const modex::Parcel& parcel : parcels) {
        proc.rank = parcel.rank;
        process.clear();
        size.clear();
        if (!process.put(&proc, PMIX_PROC)) throw std::bad_alloc();
        // A byte object is its size and its bytes.
        const size_t bytes = process.bytes().size() + parcel.packed.size();
        if (!size.put(&bytes, PMIX_SIZE)) throw std::bad_alloc();
        reply.append(size.bytes()).append(process.bytes()).append(parcel.packed);
    }
    return reply;
}

}  // namespace pmix_custom::pmix
