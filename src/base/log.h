// One log per process. It is silent until the process says where lines go.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string_view>
#include <utility>

namespace pmix_custom::log {

// Slurm's own levels, in its order.
enum class Level : uint8_t { error, info, verbose, debug, debug2 };

// Called from any thread.
using Sink = void (*)(Level, std::string_view line);

void direct_to(Sink sink, Level up_to);
bool enabled(Level level);
void write_line(Level level, std::string_view line);

template <class... Args>
void write(Level level, fmt::format_string<Args...> text, Args&&... args) {
    if (enabled(level)) write_line(level, fmt::format(text, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> text, Args&&... args) {
    write(Level::error, text, std::forward<Args>(args)...);
}

template <class... Args>
void info(fmt::format_string<Args...> text, Args&&... args) {
    write(Level::info, text, std::forward<Args>(args)...);
}

template <class... Args>
void debug(fmt::format_string<Args...> text, Args&&... args) {
    write(Level::debug, text, std::forward<Args>(args)...);
}

template <class... Args>
void debug2(fmt::format_string<Args...> text, Args&&... args) {
    write(Level::debug2, text, std::forward<Args>(args)...);
}

// Bounds the lines that an outsider can cause: the first few events pass, then each doubling of their count.
class Throttle {
public:
    bool admit() {
        ++count_;
        return count_ <= 4 || (count_ & (count_ - 1)) == 0;
    }
    uint64_t count() const { return count_; }

private:
    uint64_t count_ = 0;
};

}  // namespace pmix_custom::log
