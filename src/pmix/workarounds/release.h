// The libpmix that was loaded. Every release since 4.2 has one soname, so it need not be the one that we were built
// with.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace pmix_custom::pmix {

using Release = std::array<int, 3>;

// Parses "4.2.2", and ignores a suffix such as "rc2", which distributions' builds of final releases have too.
inline Release release_of(std::string_view version) {
    Release release{};
    const auto parts = split(version, ".");
    for (size_t i = 0; i < std::min(parts.size(), release.size()); ++i)
        std::from_chars(parts[i].data(), parts[i].data() + parts[i].size(), release.at(i));
    return release;
}

inline bool have_same_internals(std::string_view one, std::string_view other) {
    // The releases of each range agree on the structures that internals.c reads, going by their headers.
    constexpr auto ranges = std::to_array<std::pair<Release, Release>>({
        {{4, 2, 0}, {4, 2, 9}},
        {{5, 0, 0}, {5, 0, 1}},
        {{5, 0, 2}, {5, 0, 11}},
        {{6, 0, 0}, {6, 1, 0}},
    });
    const Release first = std::min(release_of(one), release_of(other));
    const Release last = std::max(release_of(one), release_of(other));
    const auto has_both = [&](const auto& range) { return range.first <= first && last <= range.second; };
    return one == other || std::any_of(ranges.begin(), ranges.end(), has_both);
}

Release library_release();
int library_major();

// "4.2"
std::string library_series();

// Whether packing.h describes this release.
bool has_known_bytes();

// Nothing if internals.h may be used.
std::optional<std::string> why_waits_are_unseen();

// Nothing if get_hook.h may be used.
std::optional<std::string> why_gets_are_unseen();

}  // namespace pmix_custom::pmix
