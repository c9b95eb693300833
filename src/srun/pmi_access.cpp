#include "srun/pmi_access.h"

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "quirks/pmi_clients.h"

namespace pmix_custom {
namespace {

using Words = std::vector<std::string>;

// A wrapper runs its program last, and then at most reports on it.
Words last_command_of(std::string_view script) {
    auto commands = split(script, "\n;");
    constexpr auto afterwords = std::to_array<std::string_view>({"#", "exit", "echo ", "wait"});
    std::erase_if(commands, [&](auto line) { return trim(line).empty() || starts_with_any(trim(line), afterwords); });
    const auto words = split(commands.empty() ? "" : commands.back(), " \t\r\"'&");
    return {words.begin(), words.end()};
}

// The port is on the node's loopback network, and these take a program off that.
bool leaves_the_network(const std::string& name, const Words& words) {
    const auto has_option = [&](std::string_view option) {
        return std::ranges::any_of(words, [&](std::string_view word) { return split(word, "=").at(0) == option; });
    };
    const auto has_letter_n = [](const std::string& word) {
        return word.starts_with('-') && !word.starts_with("--") && word.find('n') != std::string::npos;
    };
    const auto own_options_end =
        std::find_if(words.begin() + 1, words.end(), [](const std::string& word) { return !word.starts_with('-'); });
    if (name == "unshare") return has_option("--net") || std::any_of(words.begin(), own_options_end, has_letter_n);
    if (name == "bwrap")
        return has_option("--unshare-net") || (has_option("--unshare-all") && !has_option("--share-net"));
    if (name == "apptainer" || name == "singularity") return has_option("--net");
    return name == "podman" && has_option("--preserve-fds");
}

bool needs_descriptor(Words command, const std::string& search_path, uint32_t ranks, bool follows_scripts) {
    // Enough to see past a wrapper, such as numactl with its options.
    constexpr size_t most_words = 16;
    constexpr size_t most_script_bytes = 65536;
    std::erase_if(command, [](const std::string& word) { return split(word, "=").empty(); });
    for (size_t at = 0; at < std::min(command.size(), most_words); ++at) {
        const std::string name = std::filesystem::path(command[at]).filename();
        if (leaves_the_network(name, {command.begin() + static_cast<long>(at), command.end()})) return true;
        // Flux's own PMI client knows no port, and takes its absence for a job of one.
        if (name == "flux" && ranks > 1) return true;

        const auto file = find_program(command[at], search_path, ".");
        if (file && ranks > 1 && libpmi2::imports_job_get_rank(*file)) return true;
        std::string script = at > 0 && command[at - 1] == "-c" ? command[at] : "";
        if (file && read_head(*file, 2) == "#!") script = read_head(*file, most_script_bytes);
        if (follows_scripts && needs_descriptor(last_command_of(script), search_path, ranks, false)) return true;
    }
    return false;
}

}  // namespace

bool needs_pmi_descriptor(const std::vector<Component>& components, const std::string& search_path, uint32_t ranks) {
    return std::ranges::any_of(
        components, [&](const Component& one) { return needs_descriptor(one.command, search_path, ranks, true); });
}

}  // namespace pmix_custom
