// Errors are values. Their messages are written for the person who ran the job.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

// tl::expected is declared ahead of its definition, so that ignoring any Result is a warning.
namespace tl {
template <class T, class E>
class [[nodiscard]] expected;
}  // namespace tl

#include <tl/expected.hpp>

namespace pmix_custom {

// The numbers travel between nodes.
enum class Errc : uint8_t {
    failed = 0,
    closed = 1,  // the other side closed in good order
    left = 2,    // the peer said goodbye, and will not come back
    lost = 3,    // the peer is unreachable, and said no goodbye
    timed_out = 4,
    not_found = 5,
    too_large = 6,
    malformed = 7,
    refused = 8,
    unsupported = 9,
    exists = 10,
};

struct Error {
    Errc code = Errc::failed;
    std::string message;

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.code, m.message); }
};

template <class T = void>
using Result = tl::expected<T, Error>;

// The end of an asynchronous operation. Whoever accepts one calls it exactly once, or says by the name
// hold_until_terminated that it never will.
template <class T = void>
using Callback = std::function<void(Result<T>)>;

using Failure = tl::unexpected<Error>;

template <class... Args>
Failure fail(Errc code, fmt::format_string<Args...> text, Args&&... args) {
    return Failure(Error{code, fmt::format(text, std::forward<Args>(args)...)});
}

template <class... Args>
Failure fail(fmt::format_string<Args...> text, Args&&... args) {
    return fail(Errc::failed, text, std::forward<Args>(args)...);
}

// "<what>: <errno's text>", or errno's text alone.
std::string errno_text(std::string_view what = {});
Failure fail_errno(std::string_view what = {});

// Passes on the error of a result of another type.
template <class T>
Failure failure_of(const Result<T>& result) {
    return Failure(result.error());
}

}  // namespace pmix_custom
