#include "base/crypto.h"

#include <sodium.h>

#include <algorithm>
#include <stdexcept>

namespace pmix_custom::crypto {
namespace {

static_assert(sizeof(Secret) == crypto_auth_KEYBYTES && sizeof(Proof) == crypto_auth_BYTES);
constexpr int base64_variant = sodium_base64_VARIANT_URLSAFE_NO_PADDING;

void initialise() {
    static const bool ready = sodium_init() >= 0;
    if (!ready) throw std::runtime_error("libsodium can't be initialised");
}

template <class Octets>
Octets random_octets() {
    initialise();
    Octets octets{};
    randombytes_buf(octets.data(), octets.size());
    return octets;
}

const unsigned char* octets_of(std::string_view text) {
    return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

Secret random_secret() {
    return random_octets<Secret>();
}

Nonce random_nonce() {
    return random_octets<Nonce>();
}

uint32_t random_below(uint32_t limit) {
    initialise();
    return randombytes_uniform(limit);
}

Proof prove(const Secret& secret, std::string_view statement) {
    initialise();
    Proof proof{};
    crypto_auth(proof.data(), octets_of(statement), statement.size(), secret.data());
    return proof;
}

bool verify(const Secret& secret, std::string_view statement, const Proof& proof) {
    initialise();
    return crypto_auth_verify(proof.data(), octets_of(statement), statement.size(), secret.data()) == 0;
}

std::string to_base64(std::string_view bytes) {
    std::string text(sodium_base64_encoded_len(bytes.size(), base64_variant), '\0');
    sodium_bin2base64(text.data(), text.size(), octets_of(bytes), bytes.size(), base64_variant);
    text.pop_back();
    return text;
}

Result<std::string> from_base64(std::string_view text) {
    if (text.empty()) return std::string();
    // libsodium 1.0.18 takes every byte above 127 for a digit.
    const bool ascii = std::all_of(text.begin(), text.end(), [](char c) { return static_cast<uint8_t>(c) < 128; });
    std::string bytes(text.size(), '\0');
    size_t size = 0;
    if (!ascii || sodium_base642bin(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), text.data(),
                                    text.size(), nullptr, &size, nullptr, base64_variant) != 0) {
        return fail(Errc::malformed, "not base64");
    }
    bytes.resize(size);
    return bytes;
}

}  // namespace pmix_custom::crypto
