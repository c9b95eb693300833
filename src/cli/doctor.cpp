#include "cli/doctor.h"

#include <algorithm>

#include "base/text.h"
#include "cli/config_files.h"
#include "cli/held_nodes.h"
#include "cli/installation.h"
#include "cli/slurm_commands.h"
#include "job/environment.h"
#include "job/settings.h"

namespace pmix_custom::cli {
namespace {

constexpr const char* our_type = "pmix_custom";

Finding check_srun(const KeyValues& config) {
    const auto types = mpi_types();
    if (!types) return {"srun", Outcome::failed, types.error().message, "Check slurm.conf on this host."};
    if (std::ranges::find(*types, our_type) == types->end()) {
        return {"srun", Outcome::failed, "srun --mpi=list does not have pmix_custom",
                "See why with: srun -vvv --mpi=list"};
    }
    const bool is_default = value_of(config, "MpiDefault") == our_type;
    return {"srun", Outcome::ok, is_default ? "pmix_custom is the MpiDefault" : "accepts --mpi=pmix_custom"};
}

Finding check_companion() {
    if (srun_has_companion()) return {"companion", Outcome::ok, "srun has the --pmix-* options"};
    return {"companion", Outcome::warning,
            "it is not loaded, so srun has no --pmix-* options, and before Linux 6.15 most exit statuses are unknown",
            "Add this line to plugstack.conf, after any for pyxis: optional spank_pmix_custom.so"};
}

Finding check_settings(const KeyValues& config) {
    // Slurm prints our defaults too. Taken as chosen, PMIxTransport's would override stock's switches.
    KeyValues site;
    for (const SettingDefinition& setting : setting_definitions()) {
        const std::string key(setting.key);
        if (value_of(config, key) != setting.default_value) site[key] = value_of(config, key);
    }
    const auto settings = resolve_settings(site, own_environment());
    const std::string remedy = "Correct it. After a change to mpi.conf, run: scontrol reconfigure";
    if (!settings) return {"settings", Outcome::failed, settings.error().message, remedy};
    if (!settings->ignored.empty()) return {"settings", Outcome::warning, join(settings->ignored, " "), remedy};
    if (!config.contains("PMIxTransport")) {
        return {"settings", Outcome::warning, "slurmctld has not loaded the plugin, so it can't show the settings",
                "Install pmix_custom on the controller, and run: scontrol reconfigure"};
    }
    std::string timeout =
        settings->timeout == no_deadline ? "no timeout" : fmt::format("timeout {} s", settings->timeout.count());
    // Of two plugins' values for a key, Slurm shows the first one's, and this is stock's default.
    if (settings->timeout == 300s && value_of(config, "PMIxTimeout") == "300")
        timeout += " if mpi.conf sets it, else none";
    return {"settings", Outcome::ok, fmt::format("transport {}, {}", to_string(settings->transport), timeout)};
}

// Every node of a step dials srun at once, and the kernel queues only so many. Before Linux 5.4 that is 128.
void check_backlog(std::vector<Finding>& findings) {
    constexpr uint32_t enough = 4096;
    const auto backlog = parse_number<uint32_t>(trim(read_head("/proc/sys/net/core/somaxconn", 64)));
    if (backlog.value_or(enough) >= enough) return;
    findings.push_back({"backlog", Outcome::warning,
                        fmt::format("net.core.somaxconn={} can delay a step of more nodes than that", *backlog),
                        fmt::format("Set it to {} or more wherever srun runs.", enough)});
}

// Gives Slurm's configuration, if it can be had.
std::optional<KeyValues> check_site(std::vector<Finding>& findings) {
    const auto version = slurm_version();
    const auto config = version ? slurm_config() : failure_of(version);
    if (!config) {
        findings.push_back({"slurm", Outcome::failed, config.error().message,
                            "Run this where Slurm's commands work, and check that slurmctld is up."});
        return std::nullopt;
    }
    const std::string plugin_path = value_of(*config, "PluginDir");
    findings = {check_slurm(*version),   check_plugin(plugin_path),    check_srun(*config),
                check_settings(*config), check_name_pmix(plugin_path), check_companion()};
    const std::string slurm_conf = find_slurm_conf().value_or(value_of(*config, "SLURM_CONF"));
    if (auto on_disk = check_mpi_conf(slurm_conf, has_stock(plugin_path)).finding) findings.push_back(*on_disk);
    check_backlog(findings);
    return *config;
}

// Asks no daemon, so that every node can run it at once, and also while slurmctld is down.
std::vector<Finding> check_own_node() {
    const std::string plugin_path = value_of(read_slurm_conf(find_slurm_conf().value_or("")), "PluginDir");
    std::vector<Finding> findings = check_node(plugin_path.empty() ? PLUGIN_DIRECTORY : plugin_path);
    // A health checker's PATH may lack Slurm's commands, which is no fault of the node.
    if (const auto version = slurm_version(); version || version.error().code != Errc::not_found)
        findings.push_back(check_srun({}));
    return findings;
}

Arguments with_default_size(const Arguments& options) {
    if (sets_size(options)) return options;
    const auto allocated = parse_number<uint32_t>(value_of(own_environment(), "SLURM_JOB_NUM_NODES"));
    if (!allocated) return Arguments{"--nodes=1-2"} + options;
    const uint32_t nodes = std::min(*allocated, 2U);
    return Arguments{fmt::format("--nodes={}", nodes), fmt::format("--ntasks={}", nodes)} + options;
}

// Of several ranks' results for one check, a node keeps the worst.
void merge(std::vector<Finding>& findings, Finding finding) {
    const auto same = std::ranges::find(findings, finding.check, &Finding::check);
    if (same == findings.end()) {
        findings.push_back(std::move(finding));
    } else if (finding.outcome > same->outcome) {
        *same = std::move(finding);
    }
}

Finding judge_step(const Result<Output>& output, const HeldNodes& held, size_t finished_nodes) {
    const std::string remedy =
        "If pmix_custom is newly installed, run scontrol reconfigure. Otherwise see the slurmd logs.";
    if (!output) return {"step", Outcome::failed, output.error().message, remedy};
    if (output->exit_code != 0 || finished_nodes < held.names().size()) {
        // A slurmd that has not loaded the plugin refuses the launch. All else follows from that.
        for (const std::string& line : output->error_lines) {
            if (line.find("Task launch for") == std::string::npos) continue;
            return {"step", Outcome::failed, printable(line), remedy};
        }
        const std::string complaint = output->complaint();
        return {"step", Outcome::failed, complaint, complaint.starts_with("pmix_custom: ") ? "" : remedy};
    }
    if (held.names().size() == 1) {
        return {"step", Outcome::warning, "it ran on one node only, which tests no network",
                "Give -N2 if there are two."};
    }
    return {"step", Outcome::ok, fmt::format("{} ranks on {} nodes", held.ranks(), held.names().size())};
}

// A node that has failed its own checks would take the whole step down, and hide whether the others work.
void leave_out_broken(HeldNodes& held, Checkup& checkup) {
    std::vector<std::string> broken;
    for (const std::string& name : held.names()) {
        const std::vector<Finding> findings = held.findings_of(name);
        if (std::ranges::count(findings, Outcome::failed, &Finding::outcome) == 0) continue;
        broken.push_back(name);
        checkup.nodes.push_back({printable(name), findings});
    }
    if (broken.empty()) return;
    held.leave_out(broken);
    checkup.step.push_back({"nodes", Outcome::failed,
                            printable(some_of(broken)) + (broken.size() == 1 ? " is broken" : " are broken"),
                            "See above for why. Steps that use pmix_custom fail there."});
}

void check_step(const HeldNodes& held, uint32_t timeout_seconds, Checkup& checkup) {
    if (held.names().empty()) return checkup.step.push_back({"step", Outcome::skipped, "no node is left to try"});
    // The plugin gives up first, since it can say who was missing.
    Environment environment = own_environment();
    environment["SLURM_PMIX_TIMEOUT"] = std::to_string(timeout_seconds);
    const auto output = run(held.srun(our_type) + Arguments{CLIENT_DIRECTORY "/pmix-custom-probe"},
                            std::chrono::seconds(timeout_seconds) + 60s, environment);

    std::map<std::string, std::vector<Finding>> probed;
    for (const std::string& line : output ? output->lines : Arguments{}) {
        const auto record = record_in(line);
        if (auto finding = record ? finding_in(*record) : std::nullopt)
            merge(probed[record->node], std::move(*finding));
    }
    size_t finished_nodes = 0;
    for (const std::string& name : held.names()) {
        std::vector<Finding> findings = held.findings_of(name);
        findings.insert(findings.end(), probed[name].begin(), probed[name].end());
        if (std::ranges::find(findings, "finalize", &Finding::check) != findings.end()) {
            ++finished_nodes;
        } else {
            findings.push_back({"client", Outcome::skipped, "the step ended before its other checks"});
        }
        checkup.nodes.push_back({printable(name), std::move(findings)});
    }
    checkup.step.push_back(judge_step(output, held, finished_nodes));
}

}  // namespace

size_t Checkup::count(Outcome outcome) const {
    auto total =
        std::ranges::count(site, outcome, &Finding::outcome) + std::ranges::count(step, outcome, &Finding::outcome);
    for (const Node& node : nodes) total += std::ranges::count(node.findings, outcome, &Finding::outcome);
    return static_cast<size_t>(total);
}

Checkup run_doctor(const DoctorOptions& options) {
    Checkup checkup;
    if (options.is_local) {
        checkup.site = check_own_node();
        return checkup;
    }
    const auto config = check_site(checkup.site);
    if (!config || checkup.count(Outcome::failed) > 0) {
        checkup.step.push_back({"step", Outcome::skipped, "not tried until this host's checks pass"});
        return checkup;
    }
    const auto held = HeldNodes::hold(with_default_size(options.srun), value_of(*config, "PluginDir"),
                                      std::chrono::seconds(options.timeout_seconds));
    if (held) {
        leave_out_broken(**held, checkup);
        check_step(**held, options.timeout_seconds, checkup);
    } else if (held.error().code == Errc::refused) {
        checkup.step.push_back({"nodes", Outcome::failed, held.error().message,
                                "See the slurmd log there, and check that every folder of PluginDir exists."});
        checkup.step.push_back({"step", Outcome::skipped, "not tried", "Give --exclude to check the other nodes."});
    } else {
        checkup.step.push_back({"step", Outcome::failed, held.error().message,
                                "Give the srun options that your jobs need, such as --partition and --account, and "
                                "check that pmix_custom is installed on the nodes."});
    }
    return checkup;
}

}  // namespace pmix_custom::cli
