// A byte stream gives the same frames however it is cut, and those frames survive being sent again.
#include <vector>

#include "fuzz.h"
#include "io/framing.h"

namespace pmix_custom {
namespace {

constexpr uint32_t payload_limit = 300;

struct Reading {
    std::vector<std::tuple<uint16_t, uint32_t, Bytes>> frames;
    bool failed = false;

    bool operator==(const Reading&) const = default;
};

Reading read_frames(std::string_view stream, size_t at_a_time) {
    FrameReader reader;
    reader.set_max_payload(payload_limit);
    Reading reading;
    while (!stream.empty()) {
        for (std::string_view part = fuzz::take(stream, at_a_time); !part.empty();) {
            const FrameReader::Parsed step = reader.feed(part);
            if (!step) return {reading.frames, true};
            if (!*step) continue;
            const Frame& frame = **step;
            REQUIRE(frame.payload.size() <= payload_limit);
            reading.frames.emplace_back(frame.type, frame.tag, frame.payload.flatten());
        }
    }
    return reading;
}

std::string write_frames(const Reading& reading, size_t at_a_time) {
    SendQueue queue;
    for (const auto& [type, tag, payload] : reading.frames) queue.push({type, tag, payload}, Priority::normal, {});
    std::string stream;
    for (SendQueue::Completions none; !queue.empty();) {
        iovec vector{};
        queue.gather({&vector, 1});
        const size_t size = std::min(vector.iov_len, at_a_time);
        stream.append(static_cast<const char*>(vector.iov_base), size);
        queue.consume(size, none);
    }
    return stream;
}

}  // namespace

FUZZ(fuzz_frames) {
    const size_t at_a_time = fuzz::take_byte(input) + 1;
    const Reading whole = read_frames(input, SIZE_MAX);
    REQUIRE(read_frames(input, at_a_time) == whole);
    REQUIRE(read_frames(write_frames(whole, at_a_time), SIZE_MAX).frames == whole.frames);
}

}  // namespace pmix_custom
