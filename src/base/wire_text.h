// A message in an environment variable.
#pragma once

#include "base/crypto.h"
#include "base/wire.h"

namespace pmix_custom::wire {

template <class T>
std::string to_text(const T& value) {
    return crypto::to_base64(encode(value).flatten().view());
}

template <class T>
Result<T> from_text(std::string_view text) {
    return crypto::from_base64(text).and_then([](std::string raw) { return decode<T>(Bytes(std::move(raw))); });
}

}  // namespace pmix_custom::wire
