// Check, from C++. Link libcheckmain.la, which has main(), and write:
//
//     TEST(a_port_range_is_parsed) {
//         const PortRange range = MUST(PortRange::parse("2000-3000"));
//         CHECK_EQ(range.first, 2000);
//     }
//
// Each file is a suite, and each test runs in a process of its own. Arguments select tests by a part of "suite/name".
#pragma once

#include <fmt/format.h>

#include <ranges>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/bytes.h"
#include "base/result.h"
#include "base/text.h"

#define TEST(name) DEFINE_TEST(name, false)

// For a test that repeats at scale what others cover. It is left out under AddressSanitizer, where it takes minutes.
#define LARGE_TEST(name) DEFINE_TEST(name, true)

#define DEFINE_TEST(name, large)                                                                                    \
    static void name();                                                                                             \
    [[maybe_unused]] static const bool name##_registered = ::pmix_custom::test::add({HERE, #name, &(name), large}); \
    static void name()

#define FAIL(...) ::pmix_custom::test::fail_at(HERE, ::fmt::format(__VA_ARGS__))
#define CHECK(...) ((__VA_ARGS__) ? void() : ::pmix_custom::test::fail_at(HERE, "not true: " #__VA_ARGS__))
#define CHECK_EQ(actual, ...) ::pmix_custom::test::check_equal(HERE, #actual, (actual), (__VA_ARGS__))
#define CHECK_LE(actual, ...) ::pmix_custom::test::check_at_most(HERE, #actual, (actual), (__VA_ARGS__))
#define CHECK_CONTAINS(text, ...) ::pmix_custom::test::check_contains(HERE, #text, (text), (__VA_ARGS__))

// The value of a Result or an optional, which must have one.
#define MUST(...) ::pmix_custom::test::value_of(HERE, #__VA_ARGS__, (__VA_ARGS__))

// The error of a Result, which must have one.
#define ERROR_OF(...) ::pmix_custom::test::error_of(HERE, #__VA_ARGS__, (__VA_ARGS__))

#define HERE (::pmix_custom::test::Place{__FILE__, __LINE__})

namespace pmix_custom::test {

struct Place {
    const char* file;
    int line;
};

struct Case {
    Place place;
    const char* name;
    void (*body)();
    bool large;
};

bool add(const Case& test) noexcept;
[[noreturn]] void fail_at(Place place, std::string_view message);
void check_contains(Place place, const char* what, std::string_view text, std::string_view part);

// Added to the message of any later failure: the seed, or the row of a table.
void set_context(std::string context);

template <class T>
std::string show(const T& value) {
    if constexpr (std::is_enum_v<T>) {
        return std::to_string(static_cast<long long>(value));
    } else if constexpr (std::is_arithmetic_v<T>) {
        return fmt::format("{}", value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
        return '"' + printable(value, 400) + '"';
    } else if constexpr (std::is_same_v<T, Bytes>) {
        return show(value.view());
    } else if constexpr (requires { value.has_value(), show(*value); }) {
        return value.has_value() ? show(*value) : "nothing";
    } else if constexpr (requires { value.count(); }) {
        return show(value.count());
    } else if constexpr (std::ranges::range<T>) {
        std::string items;
        for (const auto& item : value) items += (items.empty() ? "" : ", ") + show(item);
        return '[' + printable(items, 400) + ']';
    } else {
        return "(a value)";
    }
}

template <class T>
concept Number = std::is_integral_v<T> && !std::is_same_v<T, bool> && !std::is_same_v<T, char>;

template <class A, class B>
void check_equal(Place place, const char* what, const A& actual, const B& expected) {
    if constexpr (Number<A> && Number<B>) {
        if (std::cmp_equal(actual, expected)) return;
    } else {
        if (actual == expected) return;
    }
    fail_at(place, std::string(what) + " is " + show(actual) + ", not " + show(expected));
}

template <class A, class B>
void check_at_most(Place place, const char* what, const A& actual, const B& limit) {
    if constexpr (Number<A> && Number<B>) {
        if (std::cmp_less_equal(actual, limit)) return;
    } else {
        if (actual <= limit) return;
    }
    fail_at(place, std::string(what) + " is " + show(actual) + ", over " + show(limit));
}

template <class Maybe>
auto value_of(Place place, const char* what, Maybe maybe) {
    if constexpr (requires { maybe.error(); }) {
        if (!maybe) fail_at(place, std::string(what) + " failed: " + maybe.error().message);
    } else {
        if (!maybe) fail_at(place, std::string(what) + " has no value");
    }
    if constexpr (!std::is_same_v<Maybe, Result<>>) return std::move(*maybe);
}

template <class T>
Error error_of(Place place, const char* what, const Result<T>& result) {
    if (result) fail_at(place, std::string(what) + " did not fail");
    return result.error();
}

}  // namespace pmix_custom::test
