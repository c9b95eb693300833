#include "cli/installation.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"
#include "cli/child.h"
#include "cli/config_files.h"
#include "cli/slurm_commands.h"
#include "inspect/rights.h"
#include "job/environment.h"
#include "protocol/inspection.h"
#include "protocol/releases.h"

namespace pmix_custom::cli {
namespace {

constexpr size_t max_plugin_bytes = size_t{256} << 20U;
// A plugin can't be loaded outside Slurm, but our plugin_name has this.
constexpr std::string_view before_release = "(pmix_custom ";

// What follows `prefix` in `text`, up to a space or a bracket.
std::string release_after(std::string_view text, std::string_view prefix) {
    const size_t start = text.find(prefix);
    if (start == std::string_view::npos) return "unknown";
    text.remove_prefix(start + prefix.size());
    return printable(text.substr(0, text.find_first_of(" )")), 40);
}

// Slurm takes the first.
std::vector<std::string> plugins_named(std::string_view type, const std::string& plugin_path) {
    std::vector<std::string> found;
    for (const std::string_view directory : split(plugin_path, ":")) {
        std::string path = fmt::format("{}/mpi_{}.so", directory, type);
        if (access(path.c_str(), F_OK) == 0) found.push_back(std::move(path));
    }
    return found;
}

bool is_our_plugin(const std::string& path) {
    return read_file(path, max_plugin_bytes).value_or("").find(before_release) != std::string::npos;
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
        // A health check may come in the middle of an upgrade.
        return {check, can_work_with(release) ? Outcome::warning : Outcome::failed,
                fmt::format("{} is release {}, and pmix-custom is " PACKAGE_VERSION, path, release),
                "Install one release whole, and remove the other's files."};
    }
    if (const auto weak = writable_by_users(path)) {
        return {check, Outcome::warning, fmt::format("root runs {}, but others can change {}", path, *weak),
                "Make root its owner, and its only writer."};
    }
    return {check, Outcome::ok, fmt::format("{}, release {}", path, release)};
}

Finding check_keeper() {
    const auto output = run({CLIENT_DIRECTORY "/pmix-custom-keeper"}, 30s, {});
    const std::string said = output ? output->complaint() : output.error().message;
    constexpr std::string_view greeting = "pmix-custom-keeper ";
    if (!said.starts_with(greeting)) return {"agent", Outcome::failed, said, "Install pmix_custom whole on this node."};
    return judge_file("agent", CLIENT_DIRECTORY "/pmix-custom-keeper", release_after(said, greeting));
}

// Run by hand, the agent says its release, and on a second line why it can't see inside libpmix.
// If a library is missing, the loader says so instead.
Finding check_agent() {
    constexpr std::string_view greeting = "pmix-custom-agent ";
    const auto output = run({AGENT_PATH, "--version"}, 30s, {});
    if (!output) return {"agent", Outcome::failed, output.error().message, "Install pmix_custom on this node."};
    const std::string said = output->error_lines.empty() ? output->complaint() : output->error_lines.front();
    if (!said.starts_with(greeting)) {
        return {"agent", Outcome::failed, printable(said),
                "Install the library where it was at build time: the agent gets no LD_LIBRARY_PATH."};
    }
    Finding finding = judge_file("agent", AGENT_PATH, release_after(said, greeting));
    if (Finding of_keeper = check_keeper(); of_keeper.outcome > finding.outcome) return of_keeper;
    if (finding.outcome != Outcome::ok || output->error_lines.size() < 2) return finding;
    const std::string& limit = output->error_lines[1];
    return {"agent", Outcome::warning, printable(limit),
            limit.ends_with("are not seen") ? "Rebuild pmix_custom with this libpmix and its internal headers."
                                            : "Build pmix_custom with a plain build of libpmix 4.2 to 7.0.0rc1."};
}

Finding check_transports(const Settings& settings) {
    std::vector<std::string> names{"tcp", "relay"};
    for (const char* name : {"ucx", "ofi"}) {
        if (access(fmt::format(MODULE_DIRECTORY "/transport_{}.so", name).c_str(), R_OK) == 0) names.emplace_back(name);
    }
    const std::string chosen(to_string(settings.transport));
    if (!settings.ucx_is_optional && std::ranges::find(names, chosen) == names.end()) {
        return {"transports", Outcome::failed, fmt::format("mpi.conf chooses {}, which is not installed", chosen),
                "Install pmix_custom whole on this node, built with that transport's library."};
    }
    return {"transports", Outcome::ok, join(names, ", ") + " are installed"};
}

// Every step makes a directory in each of the two. One whose name has Slurm's %n or %h is left to a real step.
Finding check_directories(const KeyValues& slurm_conf, const Settings& settings) {
    const std::string tmp = settings.tmp_base.empty() ? value_of(slurm_conf, "TmpFS") : settings.tmp_base;
    std::vector<std::string> usable;
    for (const std::string& path : {value_of(slurm_conf, "SlurmdSpoolDir"), tmp.empty() ? "/tmp" : tmp}) {
        struct statvfs status {};
        // A missing directory may be one that only a job's own mounts have.
        if (statvfs(path.c_str(), &status) != 0) continue;
        const bool is_full =
            (status.f_blocks > 0 && status.f_bavail == 0) || (status.f_files > 0 && status.f_favail == 0);
        if (is_full || (status.f_flag & ST_RDONLY) != 0) {
            return {"directories", Outcome::failed, printable(path) + (is_full ? " is full" : " is read-only"),
                    "Every step makes a directory there."};
        }
        usable.push_back(printable(path));
    }
    if (usable.empty()) return {"directories", Outcome::skipped, "the spool and the temporary directory are not found"};
    return {"directories", Outcome::ok, "there is room in " + join(usable, " and ")};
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
    for (const std::string_view line : output->lines) {
        if (line.starts_with(sampling::no_samples)) {
            return {"stacks", Outcome::warning, printable(line.substr(sampling::no_samples.size())),
                    "Let users open perf events. Until then, ranks that spin in MPI have no stacks and no notice of a "
                    "hang."};
        }
        if (line.starts_with(sampling::no_breakpoints)) {
            return {
                "stacks", Outcome::warning,
                "can be sampled, but without breakpoints: " + printable(line.substr(sampling::no_breakpoints.size())),
                "Ranks that spin in MPI get no notice of a hang on this node. `status --stacks` still shows them."};
        }
    }
    std::vector<std::string> but;
    if (const auto limit = yama_limit()) but.push_back(*limit);
    if (has_privileges(getpid())) but.emplace_back("root's own jobs have privileges that the sampler lacks");
    return {"stacks", Outcome::ok, but.empty() ? "can be sampled" : "can be sampled, but " + join(but, ", and ")};
}

}  // namespace

// A distribution may add to the version, as in 26.05.0-0rc1.
Finding check_slurm(const std::string& version) {
    if (split(version, "-").at(0) == BUILT_FOR_SLURM) return {"slurm", Outcome::ok, version + ", as built for"};
    return {"slurm", Outcome::failed,
            fmt::format("Slurm is {}, and pmix_custom was built for " BUILT_FOR_SLURM, version),
            "Rebuild pmix_custom against this Slurm: it loads no plugin of another version."};
}

Finding check_plugin(const std::string& plugin_path) {
    if (const auto found = plugins_named("pmix_custom", plugin_path); !found.empty()) {
        const std::string& path = found.front();
        const auto content = read_file(path, max_plugin_bytes);
        if (!content) return {"plugin", Outcome::failed, content.error().message, "Make it readable by everyone."};
        return judge_file("plugin", path, release_after(*content, before_release));
    }
    const bool elsewhere = access(PLUGIN_DIRECTORY "/mpi_pmix_custom.so", F_OK) == 0;
    return {"plugin", Outcome::failed, "there is no mpi_pmix_custom.so in PluginDir=" + printable(plugin_path),
            elsewhere ? "Configure with --with-slurm-plugindir=auto. Or, once every host has " PLUGIN_DIRECTORY
                        ", add it to PluginDir: Slurm stops on a host that lacks it."
                      : "Install pmix_custom on this host."};
}

bool has_stock(const std::string& plugin_path) {
    for (const std::string_view directory : split(plugin_path, ":")) {
        for (const std::filesystem::path& file : entries_of(directory)) {
            if (file.filename().native().starts_with("mpi_pmix_v")) return true;
        }
    }
    return false;
}

bool we_answer_to_pmix(const std::string& plugin_path) {
    const auto found = plugins_named("pmix", plugin_path);
    return !found.empty() && is_our_plugin(found.front());
}

Finding check_name_pmix(const std::string& plugin_path) {
    const auto found = plugins_named("pmix", plugin_path);
    if (found.empty()) return {"pmix", Outcome::ok, "no plugin answers to --mpi=pmix"};
    const auto ours = std::ranges::find_if(found, is_our_plugin);
    if (ours == found.begin()) return {"pmix", Outcome::ok, "--mpi=pmix means pmix_custom"};
    if (ours == found.end()) return {"pmix", Outcome::ok, "--mpi=pmix means Slurm's own plugin"};
    return {"pmix", Outcome::warning, printable("--mpi=pmix means " + found.front() + ", which hides " + *ours),
            "Put as-pmix first in PluginDir."};
}

std::vector<Finding> check_node(const std::string& plugin_path) {
    const auto version = slurm_version();
    const std::string slurm_conf = find_slurm_conf().value_or("");
    const MpiConf mpi_conf = check_mpi_conf(slurm_conf, has_stock(plugin_path));
    std::vector<Finding> findings{
        check_plugin(plugin_path),
        check_agent(),
        check_transports(mpi_conf.settings),
        check_stacks(),
        version ? check_slurm(*version) : Finding{"slurm", Outcome::skipped, version.error().message},
        check_directories(read_slurm_conf(slurm_conf), mpi_conf.settings)};
    if (mpi_conf.finding) findings.push_back(*mpi_conf.finding);
    if (slurm_conf.empty())
        findings.push_back({"mpi.conf", Outcome::skipped, "no slurm.conf is found", "Set SLURM_CONF."});
    return findings;
}

}  // namespace pmix_custom::cli
