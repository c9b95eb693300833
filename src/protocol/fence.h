// What a node brings to a PMIx fence that collects data. modex/fences.h says what becomes of it.
#pragma once

#include <optional>
#include <vector>

#include "base/wire.h"
#include "job/ids.h"

namespace pmix_custom::fence {

// A key and its value, packed together as libpmix sends them to a client.
struct PackedValue {
    Bytes bytes;
    uint16_t key_at = 0;
    uint16_t key_bytes = 0;

    std::string_view key() const { return bytes.view().substr(std::min<size_t>(key_at, bytes.size()), key_bytes); }

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.bytes, m.key_at, m.key_bytes); }
};
using PackedValues = std::vector<PackedValue>;

struct Part {
    NodeId node = 0;
    // For libpmix: all that the node's ranks have ever put, as it has collected that.
    std::optional<Bytes> blob;
    // For the short cut: encodes, for each local rank, the PackedValues that no earlier fence has brought.
    std::optional<Bytes> new_values;

    static auto fields(auto& m) { return std::tie(m.node, m.blob, m.new_values); }
};

// The label of a second round, for the blobs that some node has left out of the first.
constexpr const char* round_of_blobs = "blobs";

}  // namespace pmix_custom::fence
