#include "base/log.h"

#include <atomic>

namespace pmix_custom::log {
namespace {

std::atomic<Sink> current_sink = nullptr;
std::atomic<Level> current_level = Level::error;

}  // namespace

void direct_to(Sink sink, Level up_to) {
    current_level = up_to;
    current_sink = sink;
}

bool enabled(Level level) {
    return current_sink.load() != nullptr && level <= current_level.load();
}

void write_line(Level level, std::string_view line) {
    if (const Sink sink = current_sink) sink(level, line);
}

}  // namespace pmix_custom::log
