// The encoding of every message. A struct takes part by listing its members, in wire order:
//
//     static auto fields(auto& m) { return std::tie(m.rank, m.text); }
//
// Integers are big-endian and of fixed width. Text, bytes and sequences carry a 32-bit count first.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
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
        tail_.append(raw.data(), raw.size());
    }
    void put(const std::string& text);
    void put(const Bytes& bytes);
    void put(const Rope& rope);

    template <size_t N>
    void put(const std::array<uint8_t, N>& octets) {
        tail_.append(reinterpret_cast<const char*>(octets.data()), N);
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
    template <Record T>
    void put(const T& record) {
        std::apply([&](const auto&... field) { (this->put(field), ...); }, T::fields(record));
    }

    Rope finish() &&;

private:
    void append(const Bytes& bytes);
    void seal_tail();

    Rope sealed_;
    std::string tail_;
};

// Reading past the end yields zeroes and marks the reader bad, so callers check once, at the end. A count alone
// allocates nothing: sequences grow only as their items arrive.
class Reader {
public:
    explicit Reader(Bytes input) : input_(std::move(input)) {}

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
        if (read<bool>()) value = read<T>();
    }
    template <class T>
    void get(std::vector<T>& items) {
        for (auto left = read<uint32_t>(); left > 0 && good_; --left) get(items.emplace_back());
    }
    template <class K, class V>
    void get(std::map<K, V>& items) {
        for (auto left = read<uint32_t>(); left > 0 && good_; --left) {
            K key = read<K>();
            items.insert_or_assign(std::move(key), read<V>());
        }
    }
    template <Record T>
    void get(T& record) {
        std::apply([&](auto&... field) { (this->get(field), ...); }, T::fields(record));
    }

    template <class T>
    T read() {
        T value{};
        get(value);
        return value;
    }

    bool good() const { return good_; }
    bool finished() const { return good_ && position_ == input_.size(); }

private:
    std::string_view take(size_t size);

    Bytes input_;
    size_t position_ = 0;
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
