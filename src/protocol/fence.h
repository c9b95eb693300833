// What a node brings to a PMIx fence that collects data. modex/fences.h says how the form is chosen.
#pragma once

#include <vector>

#include "base/wire.h"
#include "job/ids.h"

namespace pmix_custom::fence {

// A key and its value, packed together as libpmix sends them to a client.
struct Value {
    Bytes packed;
    uint16_t key_at = 0;
    uint16_t key_bytes = 0;

    std::string_view key() const { return packed.view().substr(std::min<size_t>(key_at, packed.size()), key_bytes); }

    static auto fields(auto& m) { return std::tie(m.packed, m.key_at, m.key_bytes); }
};
using Values = std::vector<Value>;

enum class Form : uint8_t {
    blob,             // all the node's values, as libpmix has collected them
    values,           // encodes, for each local rank, the Values that the last fence did not have; empty if none
    open_mpi_values,  // likewise, from a node that can keep only Open MPI's
    blob_follows,     // no data: the node asks for a second round, which has only blobs
};

constexpr const char* round_of_blobs = "blobs";  // the label of that second round

// Whether a program has given one of its keys another value. A later one in this list is the worse news.
enum class PutAnew : uint8_t { nothing, other_key, key_that_goes_ahead };

struct Part {
    NodeId node = 0;
    Form form = Form::blob;
    Bytes data;
    PutAnew put_anew = PutAnew::nothing;

    static auto fields(auto& m) { return std::tie(m.node, m.form, m.data, m.put_anew); }
};

}  // namespace pmix_custom::fence
