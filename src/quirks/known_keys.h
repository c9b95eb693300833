// What the source of other libraries says of their PMIx keys. doc/dev/architecture.md has the versions.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text.h"

namespace pmix_custom {

// Open MPI puts all of these before its first commit, so a rank that has committed without one will never have it.
inline bool is_put_before_first_commit(std::string_view key) {
    constexpr auto frameworks = std::to_array<std::string_view>({"btl.", "pml.", "mtl.", "smsc.", "OMPI_ARCH"});
    return starts_with_any(key, frameworks);
}

// Whether the key is one of `prefixes`, then a number in `digits`, and then a dash.
inline bool is_numbered(std::string_view key, std::initializer_list<std::string_view> prefixes, const char* digits) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
        const size_t end = key.starts_with(prefix) ? key.find_first_not_of(digits, prefix.size()) : 0;
        return end > prefix.size() && end < key.size() && key[end] == '-';
    });
}

// Whether a program never gives this key a second value. NVSHMEM, LCI, MPICH and GASNet count their exchanges in their
// keys. MPICH's "-BC-" and "-allgather-group-" have no such count, and come again with MPI Sessions.
inline bool is_put_once(std::string_view key) {
    return is_put_before_first_commit(key) || key.starts_with("BOOTSTRAP-") || key.starts_with("LCI_BOOTSTRAP_") ||
           is_numbered(key, {"-allgather-", "-allgather-shm-", "-bcast-"}, "0123456789") ||
           is_numbered(key, {"GNA", "GNB", "GNE"}, "0123456789abcdef");
}

}  // namespace pmix_custom
