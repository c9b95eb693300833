// What a task writes to PMI_FD gives the same commands however it is cut. Each is within bounds and can be answered, or
// is turned down in one line.
#include <vector>

#include "fuzz.h"
#include "pmi/channel.h"
#include "pmi/request.h"

namespace pmix_custom::pmi {
namespace {

struct Reading {
    std::vector<Command> commands;
    bool failed = false;

    bool operator==(const Reading&) const = default;
};

Reading read_commands(std::string_view stream, size_t at_a_time) {
    CommandReader reader;
    Reading reading;
    while (!stream.empty()) {
        for (std::string_view part = fuzz::take(stream, at_a_time); !part.empty();) {
            const CommandReader::Parsed step = reader.feed(part);
            if (!step) {
                REQUIRE(fuzz::is_one_line(step.error().message));
                return {reading.commands, true};
            }
            if (const std::optional<Command>& command = *step) reading.commands.push_back(*command);
        }
    }
    return reading;
}

void check_meaning(const Command& command) {
    const auto request = interpret(command);
    if (!request) return REQUIRE(fuzz::is_one_line(request.error().message));
    REQUIRE(encode(request->reply).has_value());
    if (const auto* put = std::get_if<request::Put>(&request->body)) {
        REQUIRE(put->key.size() <= max_key_bytes && put->value.size() <= max_value_bytes);
    }
    if (const auto* spawn = std::get_if<request::Spawn>(&request->body)) {
        REQUIRE(!spawn->programs.empty());
        for (const Program& program : spawn->programs) REQUIRE(!program.argv.empty());
    }
}

void check_commands(std::string_view stream, size_t at_a_time) {
    const Reading whole = read_commands(stream, SIZE_MAX);
    REQUIRE(read_commands(stream, at_a_time) == whole);
    for (const Command& command : whole.commands) check_meaning(command);
}

void check_value(Protocol protocol, std::string_view value) {
    const Command reply{protocol, "reply", {{"rc", "0"}, {"value", std::string(value)}}};
    if (const auto text = encode(reply)) REQUIRE(read_commands(*text, SIZE_MAX) == Reading{{reply}, false});
}

}  // namespace

FUZZ(fuzz_pmi_commands) {
    const size_t at_a_time = fuzz::take_byte(input) + 1;
    check_commands(input, at_a_time);
    // A fuzzer seldom hits on a right length by itself.
    check_commands(fmt::format("{:6}{}", input.size(), input), at_a_time);
    check_value(Protocol::pmi1, input);
    check_value(Protocol::pmi2, input);
}

}  // namespace pmix_custom::pmi
