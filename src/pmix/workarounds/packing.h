// What we know of the bytes that libpmix sends, which no API promises. They are made and read with its public
// PMIx_Data_pack and _unpack, and are known from 4.2.0 to 7.0.0rc1.
#pragma once

#include <pmix.h>

#include <optional>
#include <span>

#include "modex/short_cut.h"
#include "pmix/info.h"

namespace pmix_custom::pmix {

// Nothing if the value is of a type that can't be packed.
std::optional<fence::PackedValue> pack_value(const pmix_info_t& item);

// Whether `text` is among packed data, as a key or as a value.
bool has_packed_text(std::string_view data, const std::string& text);

struct GetRequest {
    std::string nspace;
    pmix_rank_t rank = PMIX_RANK_UNDEF;
    InfoList directives = {};
    std::string key = {};  // empty for all
};

// A client's request, after its command. Nothing if it is malformed.
std::optional<GetRequest> unpack_get(std::string_view request);

// The reply to a get.
Bytes pack_reply(const std::string& nspace, std::span<const modex::PackedRank> ranks);

// A node's blob for a fence, as libpmix would have collected it.
Bytes pack_blob(const std::string& nspace, std::span<const modex::PackedRank> ranks);

}  // namespace pmix_custom::pmix
