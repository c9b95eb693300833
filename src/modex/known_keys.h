// What the source of other libraries says of their keys. doc/architecture.md has the versions.
#pragma once

#include <array>
#include <string_view>

#include "base/text.h"
#include "job/settings.h"

namespace pmix_custom::modex {

// Open MPI puts all of these once, before its first fence. It asks for a rank's by naming the rank, and for those of
// other nodes without PMIX_IMMEDIATE.
inline bool is_open_mpi_key(std::string_view key) {
    constexpr auto frameworks = std::to_array<std::string_view>({"btl.", "pml.", "mtl.", "smsc.", "OMPI_ARCH"});
    return starts_with_any(key, frameworks);
}

// NVSHMEM numbers each exchange in its keys, so it puts none twice.
inline bool is_nvshmem_key(std::string_view key) {
    return key.starts_with("BOOTSTRAP-");
}

// Whether a client may be sent a value that it has not asked for. It would never see a later value of that key, and
// nothing tells us that there will be none. So the key must be known, or else somebody must have vouched for it.
inline bool may_go_ahead(std::string_view key, const Settings& settings) {
    return settings.store == StoreKind::ahead || is_open_mpi_key(key) || is_nvshmem_key(key);
}

}  // namespace pmix_custom::modex
