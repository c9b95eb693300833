// What the source of other libraries says of their PMIx keys. doc/dev/architecture.md has the versions.
#pragma once

#include <array>
#include <string_view>

#include "base/text.h"

namespace pmix_custom {

// Open MPI puts all of these before its first commit, so a rank that has committed without one will never have it.
inline bool is_put_before_first_commit(std::string_view key) {
    constexpr auto frameworks = std::to_array<std::string_view>({"btl.", "pml.", "mtl.", "smsc.", "OMPI_ARCH"});
    return starts_with_any(key, frameworks);
}

// Whether a program never gives this key a second value. NVSHMEM numbers each exchange in its keys.
inline bool is_put_once(std::string_view key) {
    return is_put_before_first_commit(key) || key.starts_with("BOOTSTRAP-");
}

}  // namespace pmix_custom
