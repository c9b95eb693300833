#include "job/settings.h"

#include <set>

#include "support/check.h"

namespace pmix_custom {
namespace {

using namespace std::chrono_literals;

Settings site_sets(const std::string& key, const std::string& value) {
    return MUST(resolve_settings({{key, value}}, {}));
}

TEST(the_defaults_need_no_file) {
    const Settings settings = MUST(resolve_settings({}, {}));
    CHECK_EQ(settings.transport, TransportKind::tcp);
    CHECK_EQ(settings.timeout, no_deadline);
    CHECK_EQ(settings.silence_limit, 300s);
    CHECK_EQ(settings.tree_width, 32);
    CHECK_EQ(settings.max_fence_bytes, 2U << 30U);
    CHECK(!settings.port_range && settings.networks.empty() && settings.tmp_base.empty());
    CHECK(!settings.munge_clients && !settings.fault_tolerant && !settings.busy_poll && !settings.debug);
}

TEST(each_key_takes_effect) {
    CHECK_EQ(site_sets("PMIxTransport", "OFI").transport, TransportKind::ofi);
    CHECK_EQ(site_sets("PMIxDirectConnUCX", "true").transport, TransportKind::ucx);
    CHECK_EQ(site_sets("PMIxDirectConn", "No").transport, TransportKind::relay);
    CHECK_EQ(site_sets("PMIxTimeout", " 7\r").timeout, 7s);
    for (const char* none : {"0", "Unlimited", "INFINITE"}) {
        CHECK_EQ(MUST(resolve_settings({{"PMIxTimeout", "7"}}, {{"SLURM_PMIX_TIMEOUT", none}})).timeout, no_deadline);
    }
    CHECK_EQ(site_sets("PMIxSilenceTimeout", "2").silence_limit, 2s);
    CHECK_EQ(site_sets("PMIxTreeWidth", "1024").tree_width, 1024);
    CHECK_EQ(site_sets("PMIxMaxFenceBytes", "100").max_fence_bytes, 100);
    CHECK_EQ(site_sets("PMIxMaxFenceBytes", "3k").max_fence_bytes, 3072);
    CHECK_EQ(site_sets("PMIxMaxFenceBytes", "3G").max_fence_bytes, 3U << 30U);
    CHECK_EQ(MUST(site_sets("PMIxPortRange", "2000-2009").port_range).last, 2009);
    CHECK_EQ(site_sets("PMIxNetwork", "ib0, 10.0.0.0/8,fd00::/16").networks.size(), 3);
    CHECK(site_sets("PMIxAuth", "Munge").munge_clients);
    CHECK_EQ(site_sets("PMIxStore", "shared").store, StoreKind::shared);
    CHECK_EQ(site_sets("PMIxStore", "Hash").store, StoreKind::hash);
    CHECK_EQ(site_sets("PMIxStore", "ahead").store, StoreKind::ahead);
    CHECK_EQ(site_sets("PMIxStore", "auto").store, StoreKind::automatic);
    CHECK_EQ(site_sets("PMIxMaxDescribedRanks", "20000").max_described_ranks, 20000);
    CHECK(site_sets("PMIxFaultTolerance", "yes").fault_tolerant);
    CHECK(site_sets("PMIxBusyPoll", "UP").busy_poll);
    CHECK(site_sets("PMIxDebug", "3").debug && site_sets("PMIxDebug", "yes").debug);
    CHECK_EQ(site_sets("PMIxCliTmpDirBase", "/scratch").tmp_base, "/scratch");
    CHECK(site_sets("PMIxEnv", "A=1;B=x=y; C=").task_environment == Environment{{"A", "1"}, {"B", "x=y"}, {"C", ""}});
    CHECK_EQ(site_sets("PMIxNetDevicesUCX", "mlx5_0:1").ucx_devices, "mlx5_0:1");
    CHECK_EQ(site_sets("PMIxTlsUCX", "rc").ucx_transports, "rc");
}

TEST(a_job_overrides_the_site_but_not_its_policy) {
    const Settings settings = MUST(resolve_settings(
        {{"PMIxTimeout", "10"}, {"PMIxDirectConn", "no"}, {"PMIxMaxFenceBytes", "1K"}, {"PMIxTreeWidth", "4"}},
        {{"SLURM_PMIX_TIMEOUT", "20"},
         {"SLURM_PMIX_DIRECT_CONN", "yes"},
         {"SLURM_PMIX_TREE_WIDTH", ""},
         {"PMIxMaxFenceBytes", "1G"}}));
    CHECK_EQ(settings.timeout, 20s);
    CHECK_EQ(settings.transport, TransportKind::tcp);
    CHECK_EQ(settings.tree_width, 4);
    CHECK_EQ(settings.max_fence_bytes, 1024);

    const std::set<std::string_view> policy = {"PMIxPortRange", "PMIxNetwork", "PMIxMaxFenceBytes", "PMIxAuth"};
    for (const SettingDefinition& setting : setting_definitions()) {
        CHECK(!policy.contains(setting.key) || setting.variables.empty());
    }
}

TEST(the_named_transport_wins_over_stocks_switches) {
    const Environment site = {{"PMIxDirectConnUCX", "yes"}, {"PMIxDirectConn", "no"}};
    CHECK_EQ(MUST(resolve_settings(site, {})).transport, TransportKind::relay);
    CHECK_EQ(MUST(resolve_settings(site, {{"SLURM_PMIX_TRANSPORT", "ofi"}})).transport, TransportKind::ofi);
}

// The error, or else the one warning.
std::string complaint(const KeyValues& site, const Environment& job) {
    const auto settings = resolve_settings(site, job);
    if (!settings) return settings.error().message;
    CHECK_EQ(settings->ignored.size(), 1);
    return settings->ignored.front();
}

TEST(every_bad_value_is_named_with_what_is_allowed) {
    const std::set<std::string_view> stocks = {
        "PMIxCliTmpDirBase",   "PMIxCollFence",           "PMIxDebug",          "PMIxDirectConn",
        "PMIxDirectConnEarly", "PMIxDirectConnUCX",       "PMIxDirectSameArch", "PMIxEnv",
        "PMIxFenceBarrier",    "PMIxShareServerTopology", "PMIxTimeout"};
    for (const SettingDefinition& setting : setting_definitions()) {
        if (setting.key == "PMIxNetDevicesUCX" || setting.key == "PMIxTlsUCX") continue;  // UCX judges those
        const auto expected = [&](std::string_view name, std::string_view origin) {
            return stocks.contains(setting.key) && name != "SLURM_PMIX_DEBUG"
                       ? fmt::format("{}=%s\\n? in {} is ignored: use {}.", name, origin, setting.allowed)
                       : fmt::format("{}=%s\\n? in {} is not allowed: use {}", name, origin, setting.allowed);
        };
        CHECK_EQ(complaint({{std::string(setting.key), "%s\n?"}}, {}), expected(setting.key, "mpi.conf"));
        for (const std::string_view variable : setting.variables)
            CHECK_EQ(complaint({}, {{std::string(variable), "%s\n?"}}), expected(variable, "the environment"));
    }
}

TEST(a_value_that_is_ignored_changes_nothing) {
    const Settings settings =
        MUST(resolve_settings({{"PMIxTimeout", "7"}, {"PMIxCliTmpDirBase", "/a"}, {"PMIxEnv", "/opt/pmix;A=1"}},
                              {{"SLURM_PMIX_TIMEOUT", "soon"}, {"SLURM_PMIX_TMPDIR", "b"}}));
    CHECK_EQ(settings.timeout, 7s);
    CHECK_EQ(settings.tmp_base, "/a");
    CHECK(settings.task_environment == Environment{{"A", "1"}});
}

TEST(values_just_out_of_range_are_refused) {
    const std::map<std::string, std::vector<std::string>> bad = {
        {"PMIxTimeout", {"never", "-1", "31536001", "1s", "4294967297"}},
        {"PMIxTreeWidth", {"1", "1025"}},
        {"PMIxMaxFenceBytes", {"0", "G", "4G", "3073M", "1T", "4294967295G"}},
        {"PMIxPortRange", {"1023-2000", "2001-2000", "2000-65536", "2000-", "-"}},
        {"PMIxNetwork", {",", "10.0.0.0", "10.0.0/8", "10.0.0.0/33", "::/129", "eth0,10.1", "a234567890123456"}},
        {"PMIxCliTmpDirBase", {"tmp"}},
        {"PMIxEnv", {"A", "=1", "A=1;B"}},
    };
    for (const auto& [key, values] : bad) {
        for (const std::string& value : values) {
            test::set_context(fmt::format("{}={}", key, value));
            CHECK_CONTAINS(complaint({{key, value}}, {}), key);
        }
    }
}

TEST(a_network_is_an_interface_or_a_prefix) {
    const auto in = [](const char* network, const char* address) {
        return MUST(Network::parse(network)).contains("ib0.8001", address);
    };
    CHECK(in("ib0.8001", "10.0.0.1") && !in("ib0", "10.0.0.1"));
    CHECK(in("10.1.16.0/20", "10.1.31.255") && !in("10.1.16.0/20", "10.1.32.0"));
    CHECK(in("10.1.2.3/32", "10.1.2.3") && !in("10.1.2.3/32", "10.1.2.2"));
    CHECK(in("0.0.0.0/0", "192.0.2.1") && !in("0.0.0.0/0", "fd00::1"));
    CHECK(in("fd00::/9", "fd7f::1") && !in("fd00::/9", "fd80::1") && !in("::/0", "10.0.0.1"));
}

}  // namespace
}  // namespace pmix_custom
