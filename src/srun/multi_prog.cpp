#include "srun/multi_prog.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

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
