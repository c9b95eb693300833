// The syntax of PMI. A command, like its reply, is a name and a list of fields, in one of three forms:
//
//     cmd=put key=a value=b\n                       PMI-1, and the greeting of PMI-2
//     mcmd=spawn\nnprocs=2\n...endcmd\n             PMI-1's spawn: a field a line, and one such block a program
//     26    cmd=kvs-put;key=a;value=b;              PMI-2: the length in six columns; a ';' in a value is doubled
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace pmix_custom::pmi {

enum class Protocol : uint8_t { pmi1, pmi2 };

struct Field {
    std::string key;
    std::string value;

    bool operator==(const Field&) const = default;
};

using Fields = std::vector<Field>;

struct Command {
    Protocol protocol = Protocol::pmi1;
    std::string name;
    Fields fields;

    bool operator==(const Command&) const = default;
};

// Fails for a value that the client could not read back.
Result<std::string> encode(const Command& reply);

// Cuts a byte stream into commands. The reader resumes at any byte, and holds at most max_command_bytes.
class CommandReader {
public:
    // A command, if this call completed one. After an error the reader is of no further use.
    using Parsed = Result<std::optional<Command>>;

    // Removes what it takes from the front of `input`, which must not be empty.
    Parsed feed(std::string_view& input);

private:
    // A PMI-1 spawn so far.
    struct Blocks {
        Command command;
        size_t bytes = 0;
        std::string expected;
        std::string begun;
    };

    Parsed feed_line(std::string_view& input);
    Parsed feed_counted(std::string_view& input);
    Parsed add_to_blocks(Blocks& blocks, std::string_view line);

    std::string partial_;
    std::optional<Blocks> blocks_;
};

}  // namespace pmix_custom::pmi
