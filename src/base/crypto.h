// The little that we need of libsodium.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace pmix_custom::crypto {

using Secret = std::array<uint8_t, 32>;
using Nonce = std::array<uint8_t, 16>;
using Proof = std::array<uint8_t, 32>;

Secret random_secret();
Nonce random_nonce();
uint32_t random_below(uint32_t limit);

// HMAC-SHA-512-256.
Proof prove(const Secret& secret, std::string_view statement);
bool verify(const Secret& secret, std::string_view statement, const Proof& proof);

std::string to_base64(std::string_view bytes);
Result<std::string> from_base64(std::string_view text);

}  // namespace pmix_custom::crypto
