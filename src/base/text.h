// Splitting, joining, parsing and escaping text.
#pragma once

#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_custom {

// Someone else's text, made fit for a log or a terminal: one line of at most about `max_bytes`, with control
// characters and invalid UTF-8 escaped.
std::string printable(std::string_view text, size_t max_bytes = 512);

// A JSON string in ASCII, with its quotes. Any other byte is escaped by itself, so this is for names, and not for
// prose.
std::string json_string(std::string_view text);

// Empty fields are dropped.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
bool is_listed(std::string_view word, std::string_view list, std::string_view separators = " ");
std::string join(const std::vector<std::string>& items, std::string_view separator);
std::string_view trim(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes);

// "a, b, c and 7 more", given the first few of `total` items.
std::string list_some(const std::vector<std::string>& first, size_t total);

// The whole of `text` as a decimal number that fits T.
template <std::integral T>
std::optional<T> parse_number(std::string_view text) {
    T value{};
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value);
    if (error != std::errc() || end != last) return std::nullopt;
    return value;
}

// The number that follows the word `name` in the text of a file of /proc or of a cgroup, or else 0.
uint64_t counter_in(std::string_view text, std::string_view name);

}  // namespace pmix_custom
