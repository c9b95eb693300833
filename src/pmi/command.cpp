#include "pmi/command.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "pmi/channel.h"

namespace pmix_custom::pmi {
namespace {

constexpr size_t length_columns = 6;
constexpr size_t npos = std::string_view::npos;

Failure malformed(std::string_view flaw, std::string_view text) {
    return fail(Errc::malformed, "\"{}\" {}", printable(text, 60), flaw);
}

Failure too_long() {
    return fail(Errc::too_large, "a command is longer than {} bytes", max_command_bytes);
}

void take(std::string_view& input, size_t bytes, std::string& into) {
    bytes = std::min(bytes, input.size());
    into += input.substr(0, bytes);
    input.remove_prefix(bytes);
}

Result<Command> named_by_first(Protocol protocol, Fields fields, std::string_view text) {
    if (fields.empty() || fields.front().key != "cmd") return malformed("does not start with cmd=", text);
    Command command{protocol, std::move(fields.front().value), std::move(fields)};
    command.fields.erase(command.fields.begin());
    return command;
}

// PMI-1 has no quoting. Free text comes last and runs to the end of the line; elsewhere, a word that is no field
// belongs to the one before it.
Result<Command> parse_line(std::string_view line) {
    Fields fields;
    for (const std::string_view word : split(line, " ")) {
        const size_t equals = word.find('=');
        if (equals == npos) {
            if (fields.empty()) break;
            fields.back().value.append(" ").append(word);
            continue;
        }
        const std::string_view key = word.substr(0, equals);
        const bool free_text = key == "value" || key == "port" || key == "message";
        const std::string_view rest = free_text ? line.substr(word.data() - line.data()) : word;
        fields.push_back({std::string(key), std::string(rest.substr(equals + 1))});
        if (free_text) break;
    }
    return named_by_first(Protocol::pmi1, std::move(fields), line);
}

Result<Command> parse_counted(std::string_view body) {
    Fields fields;
    for (std::string_view rest = body; !rest.empty();) {
        const size_t equals = rest.find_first_of("=;");
        if (equals == npos || rest[equals] != '=') return malformed("is not KEY=VALUE", rest);
        Field& field = fields.emplace_back(Field{std::string(rest.substr(0, equals)), {}});
        rest.remove_prefix(equals + 1);
        for (bool doubled = true; doubled;) {
            const size_t semicolon = rest.find(';');
            if (semicolon == npos) return malformed("does not end with a semicolon", body);
            doubled = rest.substr(semicolon).starts_with(";;");
            take(rest, semicolon + (doubled ? 1 : 0), field.value);
            rest.remove_prefix(1);
        }
    }
    return named_by_first(Protocol::pmi2, std::move(fields), body);
}

void append_counted(std::string& body, std::string_view key, std::string_view value) {
    body.append(key).append("=");
    for (const char c : value) body.append(c == ';' ? 2 : 1, c);
    body += ';';
}

}  // namespace

Result<std::string> encode(const Command& reply) {
    for (const auto& [key, value] : reply.fields) {
        if (value.size() > max_value_bytes) return fail(Errc::too_large, "the {} is too long for PMI", key);
        if (value.find('\0') != npos || (reply.protocol == Protocol::pmi1 && value.find('\n') != npos)) {
            return fail(Errc::unsupported, "the {} has a character that PMI can't carry", key);
        }
    }
    std::string text;
    if (reply.protocol == Protocol::pmi1) {
        text = "cmd=" + reply.name;
        for (const auto& [key, value] : reply.fields) text.append(" ").append(key).append("=").append(value);
        return text + '\n';
    }
    append_counted(text, "cmd", reply.name);
    for (const auto& [key, value] : reply.fields) append_counted(text, key, value);
    return fmt::format("{:<{}}{}", text.size(), length_columns, text);
}

// The first byte tells the form, so a task may run clients of either protocol one after another.
CommandReader::Parsed CommandReader::feed(std::string_view& input) {
    const char first = partial_.empty() ? input.front() : partial_.front();
    const bool counted = !blocks_ && (first == ' ' || (first >= '0' && first <= '9'));
    return counted ? feed_counted(input) : feed_line(input);
}

CommandReader::Parsed CommandReader::feed_line(std::string_view& input) {
    const size_t length = std::min(input.find('\n'), input.size());
    if (partial_.size() + length + (blocks_ ? blocks_->bytes : 0) >= max_command_bytes) return too_long();
    take(input, length, partial_);
    if (input.empty()) return std::nullopt;
    input.remove_prefix(1);

    const std::string line = std::exchange(partial_, {});
    if (!blocks_ && line == "mcmd=spawn") blocks_ = Blocks{{Protocol::pmi1, "spawn", {}}, 0, {}, {}};
    if (blocks_) return add_to_blocks(*blocks_, line);
    return parse_line(line);
}

CommandReader::Parsed CommandReader::add_to_blocks(Blocks& blocks, std::string_view line) {
    blocks.bytes += line.size() + 1;
    if (line == "endcmd") {
        if (blocks.begun != blocks.expected) return std::nullopt;
        Command command = std::move(blocks.command);
        blocks_.reset();
        return command;
    }
    const size_t equals = line.find('=');
    if (equals == npos) return malformed("is not KEY=VALUE", line);
    Field field{std::string(line.substr(0, equals)), std::string(line.substr(equals + 1))};
    if (field.key == "totspawns") blocks.expected = field.value;
    if (field.key == "spawnssofar") blocks.begun = field.value;
    blocks.command.fields.push_back(std::move(field));
    return std::nullopt;
}

CommandReader::Parsed CommandReader::feed_counted(std::string_view& input) {
    if (partial_.size() < length_columns) take(input, length_columns - partial_.size(), partial_);
    if (partial_.size() < length_columns) return std::nullopt;

    const std::string_view columns = std::string_view(partial_).substr(0, length_columns);
    const auto length = parse_number<size_t>(trim(columns));
    if (!length) return malformed("is not a length", columns);
    if (length_columns + *length > max_command_bytes) return too_long();
    take(input, length_columns + *length - partial_.size(), partial_);
    if (partial_.size() < length_columns + *length) return std::nullopt;

    const std::string whole = std::exchange(partial_, {});
    return parse_counted(std::string_view(whole).substr(length_columns));
}

}  // namespace pmix_custom::pmi
