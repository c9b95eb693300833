#include "job/settings.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>
#include <utility>

#include "base/text.h"
#include "job/environment.h"

namespace pmix_custom {
namespace {

using std::string_view;

constexpr std::array<string_view, 4> transport_names = {"tcp", "ucx", "ofi", "relay"};
constexpr string_view yes_or_no = "yes or no";
constexpr string_view pairs = "NAME=VALUE pairs, separated by semicolons";

bool is_one_of(string_view value, std::initializer_list<string_view> words) {
    return std::any_of(words.begin(), words.end(), [&](string_view word) { return equal_ignoring_case(value, word); });
}

// Slurm's own words, and those that stock accepts in variables.
std::optional<bool> parse_flag(string_view value) {
    if (is_one_of(value, {"yes", "true", "up", "1", "on"})) return true;
    if (is_one_of(value, {"no", "false", "down", "0", "off"})) return false;
    return std::nullopt;
}

template <bool Settings::*member>
bool set_flag(Settings& settings, string_view value) {
    const auto flag = parse_flag(value);
    if (flag) settings.*member = *flag;
    return flag.has_value();
}

template <auto member, uint32_t lowest, uint32_t highest>
bool set_number(Settings& settings, string_view value) {
    const auto number = parse_number<uint32_t>(value);
    if (!number || *number < lowest || *number > highest) return false;
    settings.*member = std::remove_reference_t<decltype(settings.*member)>(*number);
    return true;
}

template <std::string Settings::*member>
bool set_text(Settings& settings, string_view value) {
    settings.*member = value;
    return true;
}

// Stock's two switches: one value chooses `kind`, and the other only takes that choice back.
template <TransportKind kind, bool chosen_by>
bool switch_transport(Settings& settings, string_view value) {
    const auto flag = parse_flag(value);
    if (!flag) return false;
    if (*flag == chosen_by) {
        settings.transport = kind;
        settings.ucx_is_optional = true;
    } else if (settings.transport == kind) {
        settings.transport = TransportKind::tcp;
    }
    return true;
}

bool set_timeout(Settings& settings, string_view value) {
    const bool is_unlimited = parse_number<uint32_t>(value) == 0U || is_one_of(value, {"unlimited", "infinite"});
    if (is_unlimited) settings.timeout = no_deadline;
    return is_unlimited || set_number<&Settings::timeout, 1, 31536000>(settings, value);
}

bool set_transport(Settings& settings, string_view value) {
    for (size_t i = 0; i < transport_names.size(); ++i) {
        if (!equal_ignoring_case(value, transport_names[i])) continue;
        settings.transport = static_cast<TransportKind>(i);
        settings.ucx_is_optional = false;
        return true;
    }
    return false;
}

bool set_debug(Settings& settings, string_view value) {
    const auto level = parse_number<uint32_t>(value);
    if (level) settings.debug = *level > 0;
    return level || set_flag<&Settings::debug>(settings, value);
}

bool set_max_fence_bytes(Settings& settings, string_view value) {
    const size_t unit = string_view("KMG").find(static_cast<char>(std::toupper(static_cast<uint8_t>(value.back()))));
    if (unit != string_view::npos) value.remove_suffix(1);
    const uint64_t count = parse_number<uint32_t>(value).value_or(0);
    const uint64_t bytes = unit == string_view::npos ? count : count << (10 * (unit + 1));
    if (bytes == 0 || bytes > (uint64_t{3} << 30U)) return false;
    settings.max_fence_bytes = static_cast<uint32_t>(bytes);
    return true;
}

bool set_port_range(Settings& settings, string_view value) {
    settings.port_range = PortRange::parse(value);
    return settings.port_range.has_value();
}

bool set_networks(Settings& settings, string_view value) {
    for (const string_view entry : split(value, ", ")) {
        const auto network = Network::parse(entry);
        if (!network) return false;
        settings.networks.push_back(*network);
    }
    return !settings.networks.empty();
}

bool set_tmp_base(Settings& settings, string_view value) {
    if (value.starts_with('/')) settings.tmp_base = value;
    return value.starts_with('/');
}

// Every valid pair is taken, even if an invalid one stands before it.
template <Environment Settings::*member>
bool set_environment(Settings& settings, string_view value) {
    bool all_are_pairs = true;
    for (const string_view entry : split(value, ";")) {
        const size_t equals = entry.find('=');
        const string_view name = trim(entry.substr(0, equals));
        const bool is_pair = equals != string_view::npos && !name.empty();
        if (is_pair) (settings.*member)[std::string(name)] = entry.substr(equals + 1);
        all_are_pairs &= is_pair;
    }
    return all_are_pairs;
}

bool set_authentication(Settings& settings, string_view value) {
    settings.munge_clients = equal_ignoring_case(value, "munge");
    return is_one_of(value, {"native", "munge"});
}

bool set_store(Settings& settings, string_view value) {
    settings.store = equal_ignoring_case(value, "hash")     ? StoreKind::hash
                     : equal_ignoring_case(value, "shared") ? StoreKind::shared
                     : equal_ignoring_case(value, "ahead")  ? StoreKind::ahead
                                                            : StoreKind::automatic;
    return is_one_of(value, {"auto", "ahead", "hash", "shared"});
}

bool set_pmi(Settings& settings, string_view value) {
    const auto flag = parse_flag(value);
    settings.pmi = !flag ? PmiAccess::descriptor : *flag ? PmiAccess::port : PmiAccess::none;
    return flag || equal_ignoring_case(value, "fd");
}

bool set_exports(Settings& settings, string_view value) {
    settings.exports_mpirun = settings.exports_torch = false;
    for (const string_view launcher : split(value, ", ")) {
        if (!is_one_of(launcher, {"mpirun", "torch", "none"})) return false;
        settings.exports_mpirun |= equal_ignoring_case(launcher, "mpirun");
        settings.exports_torch |= equal_ignoring_case(launcher, "torch");
    }
    return true;
}

bool check_flag(Settings& /*settings*/, string_view value) {
    return parse_flag(value).has_value();
}

bool check_fence_algorithm(Settings& /*settings*/, string_view value) {
    return is_one_of(value, {"mixed", "tree", "ring"});
}

bool is_stocks(string_view name) {
    constexpr auto names = std::to_array<string_view>(
        {"PMIxCliTmpDirBase", "PMIxCollFence", "PMIxDebug", "PMIxDirect", "PMIxEnv", "PMIxFenceBarrier",
         "PMIxShareServerTopology", "PMIxTimeout", "PMIX_DEBUG", "SLURM_PMIX_DIRECT_CONN", "SLURM_PMIX_FENCE",
         "SLURM_PMIX_SAMEARCH", "SLURM_PMIX_TIMEOUT", "SLURM_PMIX_TMPDIR"});
    return starts_with_any(name, names);
}

Result<> apply(const SettingDefinition& setting, const Environment& source, string_view name, string_view origin,
               Settings& settings) {
    const auto found = source.find(std::string(name));
    if (found == source.end()) return {};
    const string_view value = trim(found->second);
    if (value.empty() || setting.apply(settings, value)) return {};
    const std::string given = fmt::format("{}={} {}", name, printable(value, 200), origin);
    if (!is_stocks(name)) return fail(Errc::malformed, "{} is not allowed: use {}", given, setting.allowed);
    settings.ignored.push_back(fmt::format("{} is ignored: use {}.", given, setting.allowed));
    return {};
}

Result<> apply_variables(const Environment& source, string_view origin, Settings& settings) {
    for (const SettingDefinition& setting : setting_definitions()) {
        for (const string_view variable : setting.variables) {
            if (auto ok = apply(setting, source, variable, origin, settings); !ok) return ok;
        }
    }
    return {};
}

}  // namespace

std::string_view to_string(TransportKind kind) {
    const auto index = static_cast<size_t>(kind);
    return index < transport_names.size() ? transport_names[index] : "unknown";
}

std::span<const SettingDefinition> setting_definitions() {
    // Settings are applied in this order: PMIxTransport wins over stock's switches, and of those the relay wins.
    // clang-format off
    static const std::vector<SettingDefinition> definitions = {
        {"PMIxDirectConnUCX", {"SLURM_PMIX_DIRECT_CONN_UCX"}, "no", yes_or_no,
         switch_transport<TransportKind::ucx, true>},
        {"PMIxDirectConn", {"SLURM_PMIX_DIRECT_CONN"}, "yes", yes_or_no, switch_transport<TransportKind::relay, false>},
        {"PMIxTransport", {"SLURM_PMIX_TRANSPORT"}, "tcp", "tcp, ucx, ofi or relay", set_transport},
        {"PMIxTimeout", {"SLURM_PMIX_TIMEOUT"}, "unlimited", "1 to 31536000 seconds, or 0 or unlimited", set_timeout},
        {"PMIxSilenceTimeout", {"SLURM_PMIX_SILENCE_TIMEOUT"}, "300", "2 to 86400 seconds",
         set_number<&Settings::silence_limit, 2, 86400>},
        {"PMIxTreeWidth", {"SLURM_PMIX_TREE_WIDTH"}, "32", "2 to 1024", set_number<&Settings::tree_width, 2, 1024>},
        {"PMIxMaxFenceBytes", {}, "2G", "1 to 3G bytes, with K, M or G if you like", set_max_fence_bytes},
        {"PMIxPortRange", {}, "", "LOW-HIGH, with ports from 1024 to 65535", set_port_range},
        {"PMIxNetwork", {}, "", "a comma-separated list of interface names and subnets such as 10.1.0.0/16",
         set_networks},
        {"PMIxAuth", {}, "native", "native or munge", set_authentication},
        {"PMIxStore", {"SLURM_PMIX_STORE"}, "auto", "auto, ahead, hash or shared", set_store},
        {"PMIxMaxDescribedRanks", {"SLURM_PMIX_MAX_DESCRIBED_RANKS"}, "4096", "0 to 1000000",
         set_number<&Settings::max_described_ranks, 0, 1000000>},
        {"PMIxFaultTolerance", {"SLURM_PMIX_FAULT_TOLERANCE"}, "no", yes_or_no, set_flag<&Settings::fault_tolerant>},
        {"PMIxPMI", {"SLURM_PMIX_PMI"}, "yes", "yes, no or fd", set_pmi},
        {"PMIxStacks", {"SLURM_PMIX_STACKS"}, "no", yes_or_no, set_flag<&Settings::stacks>},
        {"PMIxExport", {"SLURM_PMIX_EXPORT"}, "none", "mpirun, torch, both with a comma, or none", set_exports},
        {"PMIxBusyPoll", {}, "no", yes_or_no, set_flag<&Settings::busy_poll>},
        {"PMIxDebug", {"PMIX_DEBUG", "SLURM_PMIX_DEBUG"}, "0", "a number, yes or no", set_debug},
        {"PMIxCliTmpDirBase", {"SLURM_PMIX_TMPDIR"}, "", "an absolute path", set_tmp_base},
        {"PMIxEnv", {}, "", pairs, set_environment<&Settings::task_environment>},
        {"PMIxTransportEnv", {}, "", pairs, set_environment<&Settings::transport_environment>},
        {"PMIxNetDevicesUCX", {"UCX_NET_DEVICES"}, "", "UCX's device names", set_text<&Settings::ucx_devices>},
        {"PMIxTlsUCX", {"UCX_TLS"}, "", "UCX's transport names", set_text<&Settings::ucx_transports>},

        // The next keys are stock's, and have no effect here. Slurm drops the rest of a line at a key that we don't
        // declare.
        {"PMIxCollFence", {"SLURM_PMIX_FENCE"}, "", "mixed, tree or ring", check_fence_algorithm},
        {"PMIxDirectConnEarly", {"SLURM_PMIX_DIRECT_CONN_EARLY"}, "no", yes_or_no, check_flag},
        {"PMIxDirectSameArch", {"SLURM_PMIX_SAMEARCH"}, "no", yes_or_no, check_flag},
        {"PMIxFenceBarrier", {"SLURM_PMIX_FENCE_BARRIER"}, "no", yes_or_no, check_flag},
        {"PMIxShareServerTopology", {}, "no", yes_or_no, check_flag},
    };
    // clang-format on
    return definitions;
}

std::optional<string_view> check_variable(string_view variable, string_view value) {
    for (const SettingDefinition& setting : setting_definitions()) {
        if (std::count(setting.variables.begin(), setting.variables.end(), variable) == 0) continue;
        Settings scratch;
        if (!trim(value).empty() && !setting.apply(scratch, trim(value))) return setting.allowed;
    }
    return std::nullopt;
}

Result<Settings> resolve_settings(const KeyValues& site, const Environment& job) {
    Settings settings;
    for (const SettingDefinition& setting : setting_definitions()) {
        if (!setting.default_value.empty()) setting.apply(settings, setting.default_value);
    }
    for (const SettingDefinition& setting : setting_definitions()) {
        if (auto ok = apply(setting, site, setting.key, "in mpi.conf", settings); !ok) return failure_of(ok);
    }
    // Open MPI has already judged its own variable, in its own words.
    if (const auto ulfm = job.find("OMPI_MCA_mpi_ft_enable"); ulfm != job.end()) {
        settings.fault_tolerant |= parse_flag(ulfm->second).value_or(is_one_of(ulfm->second, {"t", "y", "enabled"}));
    }
    // As with stock, PMIxEnv can set a job's variables. The job's own come later, and win.
    return apply_variables(Environment(settings.task_environment), "in PMIxEnv", settings)
        .and_then([&] { return apply_variables(job, "in the environment", settings); })
        .map([&] { return settings; });
}

}  // namespace pmix_custom
