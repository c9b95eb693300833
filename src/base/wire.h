// The encoding of every message. A struct takes part by listing its members, in wire order:
//
//     static auto fields(auto& m) { return std::tie(m.rank, m.text); }
//
// Integers are big-endian and of fixed width. Text, bytes and sequences carry a 32-bit count first.
//
// A record carries its length, so a later release may add fields at its end: a reader skips those that it does not
// know, and leaves those that did not come at their defaults. A record that declares `never_grows` has no length, and
// is read exactly. doc/dev/protocol.md says what else may change between releases.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/crypto.h"
#include "base/result.h"

namespace pmix_custom::wire {

template <class T>
concept Record = requires(T& value) {
    T::fields(value);
};

template <class T>
concept FixedRecord = Record<T> && T::never_grows;

template <class T>
concept GrowingRecord = Record<T> && !FixedRecord<T>;

template <class T>
concept Scalar = std::integral<T> || std::is_enum_v<T>;

template <Scalar T>
void store(char* out, T value) {
    for (size_t i = 0; i < sizeof(T); ++i) {
        out[i] = static_cast<char>(static_cast<uint64_t>(value) >> (8 * (sizeof(T) - 1 - i)));
    }
}

template <Scalar T>
T load(const char* in) {
    uint64_t value = 0;
    for (size_t i = 0; i < sizeof(T); ++i) value = (value << 8U) | static_cast<uint8_t>(in[i]);
    return static_cast<T>(value);
}

class Writer {
public:
    template <Scalar T>
    void put(T value) {
        std::array<char, sizeof(T)> raw{};
        store(raw.data(), value);
        copied_.append(raw.data(), raw.size());
    }
    void put(const std::string& text);
    void put(const Bytes& bytes);
    void put(const Rope& rope);

    template <size_t N>
    void put(const std::array<uint8_t, N>& octets) {
        copied_.append(reinterpret_cast<const char*>(octets.data()), N);
    }
    template <class T>
    void put(const std::optional<T>& value) {
        put(value.has_value());
        if (value) put(*value);
    }
    template <class T>
    void put(const std::vector<T>& items) {
        put(static_cast<uint32_t>(items.size()));
        for (const T& item : items) put(item);
    }
    template <class K, class V>
    void put(const std::map<K, V>& items) {
        put(static_cast<uint32_t>(items.size()));
        for (const auto& [key, value] : items) {
            put(key);
            put(value);
        }
    }
    template <FixedRecord T>
    void put(const T& record) {
        put_fields(record);
    }
    template <GrowingRecord T>
    void put(const T& record) {
        const size_t start = copied_.size();
        put(uint8_t{});
        put_fields(record);
        set_length_at(start);
    }
    template <Record T>
    void put_fields(const T& record) {
        std::apply([&](const auto&... field) { (this->put(field), ...); }, T::fields(record));
    }

    Rope finish() &&;

private:
    struct Shared {
        size_t place = 0;  // in copied_
        Bytes bytes;
    };

    void append(const Bytes& bytes);
    void set_length_at(size_t start);

    std::string copied_;
    std::vector<Shared> shared_;
};

// Reading past the end yields zeroes and marks the reader bad, so callers check once, at the end. A count alone
// allocates nothing: sequences grow only as their items arrive.
class Reader {
public:
    // One byte can stand for a large record of defaults, so items may take only this much memory per byte of input.
    static constexpr size_t max_expansion = 32;

    explicit Reader(Bytes input)
        : input_(std::move(input)), end_(input_.size()), room_for_items_(max_expansion * input_.size()) {}

    template <Scalar T>
    void get(T& value) {
        const std::string_view raw = take(sizeof(T));
        value = good_ ? load<T>(raw.data()) : T{};
    }
    void get(std::string& text);
    void get(Bytes& bytes);
    void get(Rope& rope);

    template <size_t N>
    void get(std::array<uint8_t, N>& octets) {
        for (uint8_t& octet : octets) get(octet);
    }
    template <class T>
    void get(std::optional<T>& value) {
        value = read<bool>() ? std::optional(read<T>()) : std::nullopt;
    }
    template <class T>
    void get(std::vector<T>& items) {
        items.clear();
        for (auto left = read<uint32_t>(); left > 0 && make_room(sizeof(T)); --left) get(items.emplace_back());
    }
    template <class K, class V>
    void get(std::map<K, V>& items) {
        items.clear();
        for (auto left = read<uint32_t>(); left > 0 && make_room(sizeof(K) + sizeof(V)); --left) {
            K key = read<K>();
            items.insert_or_assign(std::move(key), read<V>());
        }
    }
    template <FixedRecord T>
    void get(T& record) {
        std::apply([&](auto&... field) { (this->get(field), ...); }, T::fields(record));
    }
    template <GrowingRecord T>
    void get(T& record) {
        const size_t outer_end = std::exchange(end_, end_of_record());
        get_fields(record);
        end_ = outer_end;
    }
    // Takes all that is left as the fields of a record.
    template <GrowingRecord T>
    void get_fields(T& record) {
        const auto get_if_there = [&](auto& field) {
            if (position_ < end_) this->get(field);
        };
        std::apply([&](auto&... field) { (get_if_there(field), ...); }, T::fields(record));
        position_ = end_;
    }

    template <class T>
    T read() {
        T value{};
        get(value);
        return value;
    }

    bool good() const { return good_; }
    bool finished() const { return good_ && position_ == end_; }

private:
    std::string_view take(size_t size);
    size_t end_of_record();
    bool make_room(size_t item_bytes);

    Bytes input_;
    size_t position_ = 0;
    size_t end_;  // of the innermost record
    size_t room_for_items_;
    bool good_ = true;
};

template <class T>
Rope encode(const T& value) {
    Writer writer;
    writer.put(value);
    return std::move(writer).finish();
}

template <class T>
Result<T> decode(const Rope& input) {
    Reader reader(input.flatten());
    T value = reader.read<T>();
    if (!reader.finished()) return Failure(Error{Errc::malformed, "malformed message"});
    return value;
}

// The payload of a frame is a record whose length is the frame's. Any other value counts as the first field of such a
// record, so a reply that is plain bytes today can grow too.
template <class T>
Rope encode_payload(const T& value) {
    Writer writer;
    if constexpr (Record<T>) {
        writer.put_fields(value);
    } else {
        writer.put(value);
    }
    return std::move(writer).finish();
}

template <class T>
Result<T> decode_payload(const Rope& input) {
    Reader reader(input.flatten());
    T value{};
    if constexpr (GrowingRecord<T>) {
        reader.get_fields(value);
    } else {
        reader.get(value);
    }
    if (FixedRecord<T> ? !reader.finished() : !reader.good())
        return Failure(Error{Errc::malformed, "malformed message"});
    return value;
}

// A message in an environment variable.
template <class T>
std::string to_text(const T& value) {
    return crypto::to_base64(encode(value).flatten().view());
}

template <class T>
Result<T> from_text(std::string_view text) {
    return crypto::from_base64(text).and_then([](std::string raw) { return decode<T>(Bytes(std::move(raw))); });
}

}  // namespace pmix_custom::wire
