// Which releases work side by side: on the hosts of one step, and among the programs of a node that is being upgraded.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace pmix_custom {

// Marks the encoding of 0.4.0 and all later releases. Each earlier one had a lower number, and tells by this one that
// it can't take part.
inline constexpr uint32_t encoding_number = 4;

// Whether our programs can work with those of a release such as "0.4.1".
inline bool can_work_with(std::string_view release) {
    const auto parts = split(release, ".");
    const auto part = [&](size_t index) { return parse_number<uint32_t>(parts[index]).value_or(0); };
    return parts.size() >= 2 && std::pair(part(0), part(1)) >= std::pair(0U, 4U);
}

}  // namespace pmix_custom
