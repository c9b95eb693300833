#include "srun/command_line.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/log.h"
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

using std::string_view;

constexpr uint32_t unassigned = UINT32_MAX;

// Gives `app` the ranks in "0,2-3" or "*" that have none yet, and returns how many those were.
Result<size_t> assign(string_view ranks, uint32_t app, std::vector<uint32_t>& apps) {
    size_t assigned = 0;
    for (const string_view range : split(ranks, ",")) {
        const size_t dash = range.find('-');
        const auto first = range == "*" ? 0 : parse_number<uint32_t>(range.substr(0, dash));
        const auto last = range == "*"                ? UINT32_MAX
                          : dash == string_view::npos ? first
                                                      : parse_number<uint32_t>(range.substr(dash + 1));
        if (!first || !last) return fail(Errc::malformed, "{} is not a list of ranks", printable(ranks, 60));
        for (size_t rank = *first; rank <= *last && rank < apps.size(); ++rank) {
            if (apps[rank] != unassigned) continue;
            apps[rank] = app;
            ++assigned;
        }
    }
    return assigned;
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

std::vector<TaskCommand> commands_of(const std::vector<Component>& components) {
    // The first words get more room, since one of them may be a shell's script.
    constexpr size_t first_words = 64;
    constexpr size_t room_for_first_words = size_t{48} << 10U;
    constexpr size_t room_for_all_words = size_t{12} << 10U;
    std::vector<TaskCommand> commands;
    for (const Component& component : components) {
        TaskCommand& command = commands.emplace_back();
        if (component.multi_prog) continue;
        size_t bytes = 0;
        for (const std::string& word : component.command) {
            bytes += word.size() + sizeof(uint32_t);
            const size_t room = command.words.size() < first_words ? room_for_first_words : room_for_all_words;
            command.is_cut = bytes > room / components.size();
            if (command.is_cut) break;
            command.words.push_back(word);
        }
    }
    return commands;
}

Result<std::vector<uint32_t>> parse_multi_prog(string_view file, uint32_t ranks) {
    std::vector<uint32_t> apps(ranks, unassigned);
    uint32_t app = 0;
    bool continued = false;
    while (!file.empty()) {
        const string_view line = file.substr(0, file.find('\n'));
        file.remove_prefix(std::min(line.size() + 1, file.size()));
        const auto words = split(line, " \t\r");
        if (std::exchange(continued, line.ends_with('\\')) || words.empty() || words[0].starts_with('#')) continue;
        const auto assigned = assign(words[0], app, apps);
        if (!assigned) return failure_of(assigned);
        if (*assigned > 0) ++app;
    }
    if (std::count(apps.begin(), apps.end(), unassigned) > 0) return fail(Errc::malformed, "a rank has no program");
    return apps;
}

std::vector<uint32_t> assign_apps(const std::vector<Component>& components, const std::vector<uint32_t>& offsets,
                                  uint32_t ranks, const FileReader& read) {
    std::vector<uint32_t> apps;
    uint32_t next_app = 0;
    for (size_t component = 0; component < offsets.size(); ++component) {
        const uint32_t size = (component + 1 < offsets.size() ? offsets[component + 1] : ranks) - offsets[component];
        std::vector<uint32_t> own(size, 0);
        // --het-group=0,1 makes several components of one stretch of the command line.
        const auto& [multi_prog, command] = components[std::min(component, components.size() - 1)];
        if (multi_prog && !command.empty()) {
            const std::string& file = command.front();
            auto parsed = read(file).and_then([&](const std::string& text) { return parse_multi_prog(text, size); });
            if (parsed) {
                own = std::move(*parsed);
            } else {
                log::error("MPI_APPNUM will not follow {}: {}", printable(file), parsed.error().message);
            }
        }
        for (const uint32_t app : own) apps.push_back(next_app + app);
        if (size > 0) next_app += *std::max_element(own.begin(), own.end()) + 1;
    }
    return apps;
}

}  // namespace pmix_custom
