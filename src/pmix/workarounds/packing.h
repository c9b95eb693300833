// What we know of the bytes that libpmix sends, which no API promises. They are made and read with its public
// PMIx_Data_pack and _unpack, and are alike from 4.2.0 to 6.1.0.
#pragma once

#include <pmix.h>

#include <optional>
#include <span>

#include "modex/kept_values.h"

namespace pmix_custom::pmix {

// Nothing if the value is of a type that can't be packed.
std::optional<modex::Value> pack_value(const pmix_info_t& item);

// Whether `text` is among packed data, as a key or as a value.
bool has_packed_text(std::string_view data, const std::string& text);

struct GetRequest {
    std::string nspace;
    std::optional<Rank> rank;  // nothing for any rank
    std::string key;           // empty for all
};

// A client's request, after its command. Nothing if it is malformed, or has a directive that bears on the answer.
std::optional<GetRequest> unpack_get(std::string_view request);

// A row of byte objects, each with a process and its values.
std::string pack_reply(const std::string& nspace, std::span<const modex::Parcel> parcels);

}  // namespace pmix_custom::pmix
