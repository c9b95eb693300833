// Each .cpp file here is one libFuzzer target, with an optional dictionary NAME.dict. `run` finds them.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

// Defines the target's entry point, whose body gets `std::string_view input`.
#define FUZZ(name)                                                            \
    static void name(std::string_view input);                                 \
    extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) { \
        name({reinterpret_cast<const char*>(data), size});                    \
        return 0;                                                             \
    }                                                                         \
    static void name(std::string_view input)

#define REQUIRE(...) ((__VA_ARGS__) ? void() : ::pmix_custom::fuzz::violated(__FILE__, __LINE__, #__VA_ARGS__))

namespace pmix_custom::fuzz {

[[noreturn]] inline void violated(const char* file, int line, const char* condition) {
    std::fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    std::abort();
}

// Both take from the front of `input`, and make do with what is there.
inline std::string_view take(std::string_view& input, size_t size) {
    const std::string_view taken = input.substr(0, size);
    input.remove_prefix(taken.size());
    return taken;
}

inline uint8_t take_byte(std::string_view& input) {
    return input.empty() ? 0 : static_cast<uint8_t>(take(input, 1).front());
}

inline bool is_one_line(std::string_view text) {
    for (const unsigned char c : text) {
        if (c < ' ' || c == 0x7f) return false;
    }
    return true;
}

}  // namespace pmix_custom::fuzz
