// Durations, moments and clocks.
#pragma once

#include <chrono>

namespace pmix_custom {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using TimePoint = std::chrono::steady_clock::time_point;

// The timeout of a wait that something else bounds, such as the end of its link or of the job.
inline constexpr std::chrono::seconds no_deadline = 24h * 365 * 10;

class Clock {
public:
    virtual ~Clock() = default;
    virtual TimePoint now() const = 0;
};

inline TimePoint from_now(Duration duration) {
    return std::chrono::steady_clock::now() + duration;
}

inline double milliseconds(Duration duration) {
    return std::chrono::duration<double, std::milli>(duration).count();
}

// The time of day, by which moments on different nodes are compared as far as their clocks agree.
inline int64_t wall_clock_us() {
    return std::chrono::system_clock::now().time_since_epoch() / 1us;
}

inline long whole_seconds(Duration duration) {
    return std::chrono::duration_cast<std::chrono::seconds>(duration).count();
}

}  // namespace pmix_custom
