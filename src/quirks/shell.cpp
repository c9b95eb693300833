#include "quirks/shell.h"

#include <algorithm>
#include <optional>

#include "base/text.h"

namespace pmix_custom::shell {
namespace {

using Command = std::vector<std::string>;
using Line = std::vector<Command>;  // joined by &&, ||, | or &

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
}

// A semicolon ends a line too. Quotes are taken off, and a command's leading assignments are dropped.
std::vector<Line> lines_of(std::string_view script) {
    std::vector<Line> lines(1, Line(1));
    std::optional<std::string> word;
    const auto end_word = [&] {
        Command& command = lines.back().back();
        const bool is_preface = word && command.empty() && (is_assignment(*word) || is_among(*word, {"{", "!"}));
        if (word && !is_preface) command.push_back(*word);
        word.reset();
    };
    const auto add = [&](std::string_view text) { word = std::move(word).value_or("").append(text); };
    char quote = 0;
    for (size_t at = 0; at < script.size(); ++at) {
        const char letter = script[at];
        const bool is_in_redirection = letter == '&' && word && (word->ends_with('>') || word->ends_with('<'));
        if (letter == '\\' && quote != '\'' && at + 1 < script.size()) {
            if (script[++at] != '\n') add(script.substr(at, 1));
        } else if (letter == quote || (quote == 0 && (letter == '"' || letter == '\''))) {
            quote = quote == 0 ? letter : '\0';
            add("");
        } else if (quote == 0 && letter == '#' && !word) {
            at = std::min(script.find('\n', at), script.size()) - 1;
        } else if (quote != 0 || is_in_redirection ||
                   std::string_view(" \t\r\n;&|").find(letter) == std::string::npos) {
            add(script.substr(at, 1));
        } else {
            end_word();
            if (letter == '\n' || letter == ';') lines.emplace_back(1);
            if (letter == '&' || letter == '|') lines.back().emplace_back();
        }
    }
    end_word();
    for (Line& line : lines) std::erase(line, Command());
    std::erase(lines, Line());
    return lines;
}

// How far the parameters have been shifted at the end. Nothing if that depends on how the script runs.
std::optional<size_t> shift_in(const std::vector<Line>& lines) {
    size_t shifted = 0;
    bool has_branches = false;
    for (const Line& line : lines) {
        for (const Command& command : line) {
            has_branches |= is_among(command[0], {"if", "case", "for", "while", "until"});
            if (command[0] == "set" && std::ranges::count(command, "--") > 0) return std::nullopt;
            if (std::ranges::count(command, "shift") == 0) continue;
            const auto count = command.size() == 1 ? 1 : parse_number<uint16_t>(command[1]);
            if (command[0] != "shift" || line.size() > 1 || !count) return std::nullopt;
            shifted += *count;
        }
    }
    return has_branches && shifted > 0 ? std::nullopt : std::optional(shifted);
}

bool is_all_parameters(std::string_view word) {
    return is_among(word, {"$@", "$*", "${@}", "${*}"});
}

Command expanded(const Command& command, std::span<const std::string> parameters, size_t shifted) {
    constexpr size_t no_parameter = SIZE_MAX;
    const auto unshifted = parameters.subspan(std::min(1 + shifted, parameters.size()));
    Command words;
    for (const std::string& word : command) {
        const size_t number =
            word.starts_with('$') ? parse_number<size_t>(word.substr(1)).value_or(no_parameter) : no_parameter;
        if (is_all_parameters(word)) {
            words.insert(words.end(), unshifted.begin(), unshifted.end());
        } else if (number == 0 && !parameters.empty()) {
            words.push_back(parameters.front());
        } else if (number > 0 && number <= unshifted.size()) {
            words.push_back(unshifted[number - 1]);
        } else {
            words.push_back(word);
        }
    }
    return words;
}

}  // namespace

Ending ending_of(std::string_view script, std::span<const std::string> parameters) {
    std::vector<Line> lines = lines_of(script);
    while (!lines.empty() && is_among(lines.back()[0][0], {"exit", "echo", "wait"})) lines.pop_back();
    if (lines.empty()) return {};
    const auto shifted = shift_in(lines);
    Ending ending;
    for (const Command& command : lines.back())
        ending.commands.push_back(shifted ? expanded(command, parameters, *shifted) : command);
    if (shifted) lines.pop_back();
    for (const Line& line : lines) ending.earlier.insert(ending.earlier.end(), line.begin(), line.end());
    for (const Command& command : ending.earlier)
        ending.hides_parameters |= std::ranges::any_of(command, is_all_parameters);
    return ending;
}

bool is_assignment(std::string_view word) {
    const size_t end = word.find_first_of("=/");
    return end != 0 && end != std::string_view::npos && word[end] == '=';
}

}  // namespace pmix_custom::shell
