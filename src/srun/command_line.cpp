#include "srun/command_line.h"

#include <cstdint>
#include <string_view>

#include "base/text.h"

namespace pmix_custom {
namespace {

using std::string_view;

// An option may be cut short. srun has accepted the line, so the first name that fits is as good as any.
auto long_option(string_view word, const SrunSyntax& syntax) {
    const string_view name = word.substr(2, word.find('=') - 2);
    const auto found = syntax.needs_a_value.lower_bound(name);
    return found != syntax.needs_a_value.end() && found->first.starts_with(name) ? std::pair<string_view, bool>(*found)
                                                                                 : std::pair(name, false);
}

// One colon behind a letter means a value, and two mean one that can only be attached.
bool takes_next_argument(string_view word, const SrunSyntax& syntax) {
    if (word.starts_with("--")) return word.find('=') == string_view::npos && long_option(word, syntax).second;
    const auto has = [&](const std::string& spelling) { return syntax.letters.find(spelling) != std::string::npos; };
    for (size_t at = 1; at < word.size(); ++at) {
        if (has({word[at], ':'})) return at + 1 == word.size() && !has({word[at], ':', ':'});
    }
    return false;
}

}  // namespace

std::vector<Component> components_of(const std::vector<std::string>& arguments, const SrunSyntax& syntax) {
    std::vector<Component> components(1);
    bool in_options = true;
    for (size_t at = 0; at < arguments.size(); ++at) {
        const string_view word = arguments[at];
        if (word == ":") {
            components.emplace_back();
            in_options = true;
        } else if (in_options && word == "--") {
            in_options = false;
        } else if (in_options && word.size() > 1 && word.starts_with('-')) {
            components.back().multi_prog |= word.starts_with("--") && long_option(word, syntax).first == "multi-prog";
            if (takes_next_argument(word, syntax)) ++at;
        } else {
            in_options = false;
            components.back().command.emplace_back(word);
        }
    }
    return components;
}

std::vector<std::string> commands_of(const std::vector<Component>& components) {
    constexpr size_t max_bytes = 4096;
    std::vector<std::string> commands;
    size_t bytes = 0;
    for (const Component& component : components) {
        bytes += commands.emplace_back(join(component.command, " ")).size() + sizeof(uint32_t);
        if (component.multi_prog || bytes > max_bytes) return {};
    }
    return commands;
}

}  // namespace pmix_custom
