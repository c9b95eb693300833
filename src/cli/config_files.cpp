#include "cli/config_files.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "cli/child.h"
#include "job/environment.h"

namespace pmix_custom::cli {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

bool is_on_disk(const std::string& path) {
    return access(path.c_str(), F_OK) == 0 || errno != ENOENT;
}

// The lines of a file, without comments and escapes. A line that ends in a backslash goes on in the next.
std::vector<std::string> logical_lines(std::string_view content) {
    std::vector<std::string> lines(1);
    for (const std::string_view physical : split(content, "\n")) {
        const std::string_view text = trim(physical);
        bool goes_on = false;
        for (size_t i = 0; i < text.size() && text[i] != '#' && !goes_on; ++i) {
            if (text[i] == '\\') {
                const std::string_view rest = trim(text.substr(++i));
                goes_on = rest.empty() || (rest.front() == '#' && text[i] != '#');
            }
            if (!goes_on) lines.back() += text[i];
        }
        if (!goes_on) lines.emplace_back();
    }
    return lines;
}

// Text that is no pair becomes a key without a value.
void add_pairs(std::string_view line, Pairs& pairs) {
    for (line = trim(line); !line.empty(); line = trim(line)) {
        const size_t equals = std::min(line.find('='), line.size());
        const std::string_view key = trim(line.substr(0, equals));
        line = trim(line.substr(std::min(equals + 1, line.size())));
        const bool is_quoted = line.starts_with('"') && line.find('"', 1) != std::string_view::npos;
        if (is_quoted) line.remove_prefix(1);
        const size_t end = std::min(line.find_first_of(is_quoted ? "\"" : " \t"), line.size());
        pairs.emplace_back(key, line.substr(0, end));
        line.remove_prefix(std::min(end + 1, line.size()));
    }
}

// Follows Include. The error is `malformed` if Slurm would fail too, and not only this user.
Result<Pairs> read_pairs(const std::filesystem::path& file) {
    constexpr size_t most_files = 1024;
    constexpr size_t most_bytes = size_t{64} << 20U;
    Pairs pairs;
    size_t files = 0;
    // The next line is the last.
    std::vector<std::string> lines{"include " + file.filename().string()};
    while (!lines.empty()) {
        const std::string line = std::move(lines.back());
        lines.pop_back();
        const auto words = split(line, " \t");
        if (words.size() < 2 || !equal_ignoring_case(words[0], "include")) {
            add_pairs(line, pairs);
            continue;
        }
        // Only Slurm can expand %c.
        if (words[1].find('%') != std::string_view::npos) continue;
        const std::string path = file.parent_path() / words[1];
        if (!is_on_disk(path)) return fail(Errc::malformed, "{} includes {}, which is missing", file.string(), path);
        if (++files > most_files) return fail(Errc::malformed, "{} includes itself", path);
        const auto content = read_file(path, most_bytes);
        if (!content) return failure_of(content);
        const auto included = logical_lines(*content);
        lines.insert(lines.end(), included.rbegin(), included.rend());
    }
    return pairs;
}

// Stock declares these keys as numbers and flags, so Slurm stops a daemon that finds anything else in them.
bool stops_stock(std::string_view key, std::string_view value) {
    const auto is = [value](std::string_view word) { return equal_ignoring_case(value, word); };
    if (value.empty()) return false;
    if (key == "PMIxTimeout" || key == "PMIxDebug") {
        if (value.ends_with('k') || value.ends_with('K')) value.remove_suffix(1);
        return !parse_number<uint32_t>(value) && !is("unlimited") && !is("infinite");
    }
    constexpr auto flags = std::to_array<std::string_view>({"PMIxDirect", "PMIxFenceBarrier", "PMIxShareServer"});
    constexpr auto words = std::to_array<std::string_view>({"yes", "no", "true", "false", "up", "down", "1", "0"});
    return starts_with_any(key, flags) && std::ranges::none_of(words, is);
}

Finding judge_pairs(const std::string& path, const Pairs& pairs, bool has_stock, Settings& settings) {
    const std::string remedy = "Correct it before you run scontrol reconfigure. See mpi_pmix_custom(8).";
    const auto said = [&](const std::string& what) { return printable(path + ": " + what, 2000); };
    const auto definitions = setting_definitions();
    KeyValues site;
    std::vector<std::string> unknown;
    for (const auto& pair : pairs) {
        const auto known = std::ranges::find_if(definitions, [&](const SettingDefinition& setting) {
            return equal_ignoring_case(pair.first, setting.key);
        });
        if (known == definitions.end()) {
            unknown.push_back(pair.first);
        } else if (has_stock && stops_stock(known->key, pair.second)) {
            return {"mpi.conf", Outcome::failed,
                    said(fmt::format("Slurm's own PMIx plugin can't read {}={}, and would stop the daemons", known->key,
                                     pair.second)),
                    "Give a plain number, or yes or no for a switch, before you run scontrol reconfigure."};
        } else {
            site[std::string(known->key)] = pair.second;
        }
    }
    const auto resolved = resolve_settings(site, {});
    if (!resolved) return {"mpi.conf", Outcome::failed, said(resolved.error().message), remedy};
    settings = *resolved;
    if (!unknown.empty()) {
        return {"mpi.conf", Outcome::warning, printable(path + " has unknown keys: " + join(unknown, ", ")),
                "Slurm ignores each, and the rest of its line. See mpi_pmix_custom(8)."};
    }
    if (!settings.ignored.empty()) return {"mpi.conf", Outcome::warning, said(join(settings.ignored, " ")), remedy};
    return {"mpi.conf", Outcome::ok, printable(path) + " is valid"};
}

}  // namespace

std::optional<std::string> find_slurm_conf() {
    const Environment environment = own_environment();
    if (std::string named = value_of(environment, "SLURM_CONF"); !named.empty()) return named;
    // A Slurm that was built from source keeps the file under its own prefix. The last is a configless node's copy.
    std::error_code unknown;
    const std::filesystem::path srun = find_program("srun", value_of(environment, "PATH"), "/nonexistent").value_or("");
    const std::string beside_srun =
        std::filesystem::canonical(srun, unknown).parent_path().parent_path() / "etc/slurm.conf";
    for (const char* path : {beside_srun.c_str(), "/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
        if (path[0] == '/' && is_on_disk(path)) return path;
    }
    return std::nullopt;
}

KeyValues read_slurm_conf(const std::string& path) {
    KeyValues values;
    for (const auto& [key, value] : read_pairs(path).value_or(Pairs{})) {
        for (const char* wanted : {"PluginDir", "SlurmdSpoolDir", "TmpFS"}) {
            if (equal_ignoring_case(key, wanted)) values[wanted] = value;
        }
    }
    return values;
}

MpiConf check_mpi_conf(const std::string& slurm_conf, bool has_stock) {
    MpiConf checked{std::nullopt, resolve_settings({}, {}).value()};
    const std::string path = std::filesystem::path(slurm_conf).replace_filename("mpi.conf");
    if (slurm_conf.empty() || !is_on_disk(path)) return checked;
    const auto pairs = read_pairs(path);
    if (pairs) {
        checked.finding = judge_pairs(path, *pairs, has_stock, checked.settings);
    } else if (pairs.error().code == Errc::malformed) {
        checked.finding = {"mpi.conf", Outcome::failed, printable(pairs.error().message),
                           "Correct it before you run scontrol reconfigure, or the daemons will stop."};
    } else {
        checked.finding = {"mpi.conf", Outcome::skipped, printable(pairs.error().message)};
    }
    return checked;
}

}  // namespace pmix_custom::cli
