#include "srun/command_line.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/text.h"

namespace pmix_custom {
namespace {

using std::string_view;

// Whether an option takes the next argument as its value. Only what comes before the program is srun's, so this decides
// where to stop. Those that don't are listed, since they are the fewer.
bool takes_next_argument(string_view option) {
    if (!option.starts_with("--")) {
        constexpr string_view with_value = "AabBCcDdeFGiJLMmNnopqrSTtWwx";
        constexpr string_view with_attached_value = "IKk";
        for (size_t i = 1; i < option.size() && with_attached_value.find(option[i]) == string_view::npos; ++i) {
            if (with_value.find(option[i]) != string_view::npos) return i + 1 == option.size();
        }
        return false;
    }
    constexpr auto flags = std::to_array<string_view>({
        "--async",
        "--bcast",
        "--compress",
        "--consolidate-segments",
        "--contiguous",
        "--disable-status",
        "--exact",
        "--exclusive",
        "--external-launcher",
        "--hold",
        "--immediate",
        "--interactive",
        "--kill-on-bad-exit",
        "--label",
        "--multi-prog",
        "--nice",
        "--no-allocate",
        "--no-kill",
        "--oom-kill-step",
        "--overcommit",
        "--overlap",
        "--oversubscribe",
        "--pmix-debug",
        "--preserve-env",
        "--propagate",
        "--pty",
        "--quiet",
        "--quit-on-interrupt",
        "--reboot",
        "--resv-ports",
        "--send-libs",
        "--spread-job",
        "--spread-segments",
        "--stepmgr",
        "--test-only",
        "--unbuffered",
        "--use-min-nodes",
        "--verbose",
        "--wait-for-children",
        "--whole",
        "--x11",
    });
    const auto abbreviates = [&](string_view flag) { return flag.starts_with(option); };
    // These are whole options, though they look like abbreviations of flags.
    const bool whole = option == "--wait" || option == "--exclude";
    return option.find('=') == string_view::npos && (whole || std::none_of(flags.begin(), flags.end(), abbreviates));
}

Component component_of(std::span<const std::string> arguments) {
    bool multi_prog = false;
    size_t at = 0;
    for (; at < arguments.size() && arguments[at].starts_with('-'); ++at) {
        const string_view option = arguments[at];
        if (option == "--") {
            ++at;
            break;
        }
        multi_prog |= option.starts_with("--mu") && string_view("--multi-prog").starts_with(option);
        // A plugin's option may be a flag that we don't know. No value of srun's own starts with two dashes.
        if (takes_next_argument(option) && at + 1 < arguments.size() && !arguments[at + 1].starts_with("--")) ++at;
    }
    const auto command = arguments.subspan(at);
    return {multi_prog, {command.begin(), command.end()}};
}

}  // namespace

std::vector<Component> components_of(const std::vector<std::string>& arguments) {
    std::vector<Component> components;
    for (auto start = arguments.begin();;) {
        const auto end = std::find(start, arguments.end(), ":");
        components.push_back(component_of({start, end}));
        if (end == arguments.end()) return components;
        start = end + 1;
    }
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
