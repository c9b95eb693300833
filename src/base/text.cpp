#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

namespace pmix_custom {
namespace {

// The length of the harmless character that starts `text`, or 0 if there is none.
size_t harmless_prefix(std::string_view text) {
    const auto byte = [&](size_t i) -> unsigned { return i < text.size() ? static_cast<uint8_t>(text[i]) : 0; };
    const unsigned lead = byte(0);
    if (lead >= 0x20 && lead < 0x7f) return 1;
    if (lead < 0xc2 || lead > 0xf4) return 0;
    // C1 controls, which terminals obey, and overlong forms, which can hide any control.
    const unsigned lowest_second = lead == 0xc2 || lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    // Surrogates, and what lies beyond Unicode.
    const unsigned highest_second = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (byte(1) < lowest_second || byte(1) > highest_second) return 0;
    const size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    for (size_t i = 1; i < length; ++i) {
        if ((byte(i) & 0xc0U) != 0x80) return 0;
    }
    return length;
}

char lower(char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

}  // namespace

std::string printable(std::string_view text, size_t max_bytes) {
    std::string line;
    while (!text.empty() && line.size() < max_bytes) {
        const size_t length = harmless_prefix(text);
        if (length > 0) {
            line += text.substr(0, length);
        } else if (text.front() == '\n') {
            line += "\\n";
        } else {
            line += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
        }
        text.remove_prefix(std::max<size_t>(length, 1));
    }
    return text.empty() ? line : line + "...";
}

std::string json_string(std::string_view text) {
    std::string json = "\"";
    for (const char c : text) {
        const bool plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
        json += plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<uint8_t>(c));
    }
    return json + '"';
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> fields;
    size_t start = 0;
    while ((start = text.find_first_not_of(separators, start)) != std::string_view::npos) {
        const size_t end = std::min(text.find_first_of(separators, start), text.size());
        fields.push_back(text.substr(start, end - start));
        start = end;
    }
    return fields;
}

bool is_listed(std::string_view word, std::string_view list, std::string_view separators) {
    return std::ranges::count(split(list, separators), word) > 0;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
    std::string joined;
    for (const std::string& item : items) {
        if (&item != items.data()) joined += separator;
        joined += item;
    }
    return joined;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n";
    const size_t first = text.find_first_not_of(blanks);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](char x, char y) { return lower(x) == lower(y); });
}

bool starts_with_any(std::string_view text, std::span<const std::string_view> prefixes) {
    return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return text.starts_with(prefix); });
}

uint64_t counter_in(std::string_view text, std::string_view name) {
    const auto words = split(text, " \t\n");
    const auto label = std::ranges::find(words, name);
    return words.end() - label < 2 ? 0 : parse_number<uint64_t>(label[1]).value_or(0);
}

std::string list_some(const std::vector<std::string>& first, size_t total) {
    const std::string shown = join(first, ", ");
    return total > first.size() ? fmt::format("{} and {} more", shown, total - first.size()) : shown;
}

}  // namespace pmix_custom
