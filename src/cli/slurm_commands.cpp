#include "cli/slurm_commands.h"

#include <algorithm>

#include "base/text.h"
#include "cli/child.h"
#include "quirks/launchers.h"

namespace pmix_custom::cli {
namespace {

using Lines = std::vector<std::string>;

constexpr Duration command_timeout = 90s;  // Slurm's own retries take less

Result<Lines> ask_slurm(const Arguments& command) {
    // Such variables would change what squeue selects, and how scontrol prints it.
    Environment environment = own_environment();
    std::erase_if(environment, [](const auto& entry) {
        return entry.first.starts_with("SQUEUE_") || entry.first == "SLURM_JSON" || entry.first == "SLURM_YAML";
    });
    auto output = run(command, command_timeout, environment);
    if (!output) return failure_of(output);
    if (output->exit_code != 0) return fail("`{}` failed: {}", printable(join(command, " ")), output->complaint());
    return std::move(output->lines);
}

// What follows `key`, up to the first of `ends`.
std::string_view value_after(std::string_view line, size_t key_start, std::string_view key, std::string_view ends) {
    if (key_start == std::string_view::npos) return {};
    line.remove_prefix(key_start + key.size());
    return line.substr(0, line.find_first_of(ends));
}

void add_steps(Job& job) {
    constexpr std::string_view name_key = " Name=";
    constexpr std::string_view host_key = " SrunHost:Pid=";
    // scontrol fails for a job without steps.
    for (const std::string& line :
         ask_slurm({"scontrol", "-o", "show", "step", std::to_string(job.id)}).value_or(Lines{})) {
        if (!line.starts_with("StepId=")) continue;
        const auto step = parse_number<uint32_t>(value_after(line, line.find('.'), ".", "+ "));
        // The host is the last such field, because the step's name comes before it.
        const std::string_view host = value_after(line, line.rfind(host_key), host_key, ":");
        if (!step || host.empty() || job.nodes.empty()) continue;
        // Slurm keeps no host for a step of `srun --external-launcher`. An mpirun mostly runs on the job's first node.
        job.srun_host_of_step.emplace(*step, host == "(null)" ? job.nodes.front() : printable(host, 255));
        job.runs_launcher |= is_mpi_launcher(value_after(line, line.find(name_key), name_key, " "));
    }
}

}  // namespace

Result<std::string> slurm_version() {
    const auto lines = ask_slurm({"srun", "--version"});
    if (!lines) return failure_of(lines);
    const auto words = split(lines->empty() ? std::string_view() : lines->front(), " ");
    if (words.size() < 2) return fail("`srun --version` named no version");
    return printable(words[1], 40);
}

Result<KeyValues> slurm_config() {
    const auto lines = ask_slurm({"scontrol", "show", "config"});
    if (!lines) return failure_of(lines);
    KeyValues config;
    for (const std::string_view line : *lines) {
        const size_t equals = line.find('=');
        if (equals == std::string_view::npos) continue;
        const std::string_view value = trim(line.substr(equals + 1));
        if (!value.empty() && value != "(null)") config.emplace(trim(line.substr(0, equals)), value);
    }
    return config;
}

Result<Lines> mpi_types() {
    const auto lines = ask_slurm({"srun", "--mpi=list"});
    if (!lines) return failure_of(lines);
    Lines types;
    for (const std::string_view line : *lines) {
        // Either "\tpmi2", or "specific pmix plugin versions available: pmix_custom,pmix_v5".
        const size_t colon = line.find(':');
        if (colon == std::string_view::npos && !line.starts_with('\t')) continue;
        for (const auto type : split(line.substr(colon == std::string_view::npos ? 0 : colon + 1), ", \t")) {
            types.emplace_back(type);
        }
    }
    return types;
}

bool srun_has_companion() {
    return join(ask_slurm({"srun", "--help"}).value_or(Lines{}), " ").find("--pmix-stacks") != std::string::npos;
}

Result<> check_allocation(const Arguments& srun_options) {
    const auto output = run(Arguments{"srun", "--test-only"} + srun_options + Arguments{"--mpi=none", "true"},
                            command_timeout, own_environment());
    if (!output || output->exit_code == 0) return {};
    return fail("Slurm can't allocate that: {}", output->complaint());
}

Result<Lines> expand_hostlist(const std::string& hostlist) {
    return ask_slurm({"scontrol", "show", "hostnames", hostlist});
}

Result<std::vector<ListedStep>> list_steps() {
    const Arguments whose = getuid() == 0 ? Arguments{"--all"} : Arguments{"--all", "--me"};
    const auto lines = ask_slurm(Arguments{"squeue", "--noheader", "--steps", "--format=%i %u %A %M %N %j"} + whose);
    if (!lines) return failure_of(lines);
    std::vector<ListedStep> steps;
    for (const std::string_view line : *lines) {
        const auto words = split(line, " ");
        if (words.size() < 6 || !parse_number<uint32_t>(value_after(line, line.find('.'), ".", "+ "))) continue;
        steps.push_back({printable(words[0]), printable(words[1]), printable(words[2]), printable(words[3]),
                         printable(words[4], 40), printable(line.substr(words[5].data() - line.data()), 40)});
    }
    return steps;
}

Result<Job> find_job(const std::string& id) {
    const auto lines = ask_slurm({"squeue", "--noheader", "--all", "--jobs=" + id, "--format=%A %i %U %G %N %T"});
    if (!lines && lines.error().message.find("Invalid job id") == std::string::npos) return failure_of(lines);
    // An array's or a heterogeneous job's id selects all of its jobs.
    for (const std::string& line : lines.value_or(Lines{})) {
        const auto words = split(line, " ");
        if (words.size() != 6 || (words[0] != id && words[1] != id)) continue;
        auto nodes = expand_hostlist(std::string(words[4]));
        if (!nodes) return failure_of(nodes);
        const auto number = [](std::string_view word) { return parse_number<uint32_t>(word).value_or(UINT32_MAX); };
        const size_t plus = words[1].find('+');
        const uint32_t job = number(words[0]);
        const uint32_t leader = plus == std::string_view::npos ? job : number(words[1].substr(0, plus));
        Job found{job, leader, number(words[2]), number(words[3]), std::move(*nodes), {}, words[5] == "SUSPENDED"};
        add_steps(found);
        return found;
    }
    return fail(Errc::not_found, "job {} is not running", id);
}

std::optional<std::string> node_of_job(const Job& job, const std::string& host) {
    const auto in_job = [&](std::string_view name) { return std::ranges::find(job.nodes, name) != job.nodes.end(); };
    if (in_job(host)) return host;
    for (const std::string& line : ask_slurm({"scontrol", "--", "show", "aliases", host}).value_or(Lines{})) {
        for (const std::string_view name : split(line, " ")) {
            if (in_job(name)) return std::string(name);
        }
    }
    return std::nullopt;
}

}  // namespace pmix_custom::cli
