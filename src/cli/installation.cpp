#include "cli/installation.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/process_state.h"
#include "base/text.h"
#include "cli/child.h"

namespace pmix_custom::cli {
namespace {

constexpr size_t max_plugin_bytes = size_t{256} << 20U;

// What follows `prefix` in `text`, up to a space or a bracket.
std::string release_after(std::string_view text, std::string_view prefix) {
    const size_t start = text.find(prefix);
    if (start == std::string_view::npos) return "unknown";
    text.remove_prefix(start + prefix.size());
    return printable(text.substr(0, text.find_first_of(" )")), 40);
}

// slurmstepd runs these files as root, so whoever can replace one is root too.
std::optional<std::string> writable_by_users(const std::string& file) {
    std::error_code error;
    for (auto path = std::filesystem::canonical(file, error); path.has_relative_path(); path = path.parent_path()) {
        struct stat status {};
        if (stat(path.c_str(), &status) != 0) continue;
        const bool shared = (status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && status.st_gid != 0);
        if (status.st_uid != 0 || (shared && (status.st_mode & S_ISVTX) == 0)) return path;
    }
    return std::nullopt;
}

Finding judge_file(const std::string& check, const std::string& path, const std::string& release) {
    if (release != PACKAGE_VERSION) {
        return {check, Outcome::failed,
                fmt::format("{} is release {}, and pmix-custom is " PACKAGE_VERSION, path, release),
                "Install one release whole, and remove the other's files."};
    }
    if (const auto weak = writable_by_users(path)) {
        return {check, Outcome::warning, fmt::format("root runs {}, but others can change {}", path, *weak),
                "Make root its owner, and its only writer."};
    }
    return {check, Outcome::ok, fmt::format("{}, release {}", path, release)};
}

// Run by hand, the agent says its release and exits. If a library is missing, the loader says so instead.
Finding check_agent() {
    constexpr std::string_view greeting = "pmix-custom-agent ";
    const auto output = run({AGENT_PATH, "--version"}, 30s, {});
    if (!output) return {"agent", Outcome::failed, output.error().message, "Install pmix_custom on this node."};
    const std::string said = output->lines.empty() ? output->complaint() : output->lines.front();
    if (said.starts_with(greeting)) return judge_file("agent", AGENT_PATH, release_after(said, greeting));
    return {"agent", Outcome::failed, printable(said),
            "Install the library, or link with an rpath to it: the agent gets no LD_LIBRARY_PATH."};
}

Finding list_transports() {
    std::vector<std::string> names{"tcp", "relay"};
    for (const char* name : {"ucx", "ofi"}) {
        if (access(fmt::format(MODULE_DIRECTORY "/transport_{}.so", name).c_str(), R_OK) == 0) names.emplace_back(name);
    }
    return {"transports", Outcome::ok, join(names, ", ") + " are installed"};
}

Finding check_stacks() {
#ifndef HAVE_LIBDW
    return {"stacks", Outcome::skipped, "built without elfutils, so only the ranks' states can be shown"};
#endif
    const auto output = run({SAMPLER_PATH}, 30s, {});
    if (!output || output->exit_code != 0) {
        return {"stacks", Outcome::warning, output ? output->complaint() : output.error().message,
                "Install pmix_custom and elfutils' libdw on this node."};
    }
    const std::string scope = process_state::ptrace_scope();
    if (scope == "0") return {"stacks", Outcome::ok, "can be sampled"};
    if (scope == "1") return {"stacks", Outcome::ok, "can be sampled, but under Yama not those of a script's children"};
    return {"stacks", Outcome::warning, "kernel.yama.ptrace_scope=" + printable(scope) + " forbids sampling them",
            "Set it to 0 or 1, or do without `status --stacks`."};
}

}  // namespace

Finding check_plugin(const std::string& plugin_path) {
    for (const std::string_view directory : split(plugin_path, ":")) {
        const std::string path = fmt::format("{}/mpi_pmix_custom.so", directory);
        if (access(path.c_str(), F_OK) != 0) continue;
        // It can't be loaded outside Slurm, but its plugin_name has the release.
        const auto content = read_file(path, max_plugin_bytes);
        if (!content) return {"plugin", Outcome::failed, content.error().message, "Make it readable by everyone."};
        return judge_file("plugin", path, release_after(*content, "(pmix_custom "));
    }
    const bool elsewhere = access(PLUGIN_DIRECTORY "/mpi_pmix_custom.so", F_OK) == 0;
    return {"plugin", Outcome::failed, "there is no mpi_pmix_custom.so in PluginDir=" + printable(plugin_path),
            elsewhere ? "Add " PLUGIN_DIRECTORY " to PluginDir in slurm.conf, and restart slurmctld and every slurmd."
                      : "Install pmix_custom on this host."};
}

std::vector<Finding> check_node(const std::string& plugin_path) {
    return {check_plugin(plugin_path), check_agent(), list_transports(), check_stacks()};
}

}  // namespace pmix_custom::cli
