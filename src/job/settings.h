// What a site sets in mpi.conf and slurm.conf, and a job in its environment. Slurm reads the files; we judge the
// values.
#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "job/ids.h"
#include "job/network.h"

namespace pmix_custom {

// What slurm.conf and srun's options say about how a step may be ended.
struct EndingRules {
    uint32_t kill_wait_s = 30;        // Slurm's KillWait
    bool survives_deaths = false;     // --no-kill, or --kill-on-bad-exit=0
    bool shell_decides = false;       // a step of one rank, or with --pty: a task's children can't end it
    bool waits_for_children = false;  // --wait-for-children: a task lasts until its cgroup is empty

    Duration kill_wait() const { return std::chrono::seconds(kill_wait_s); }

    static auto fields(auto& m) {
        return std::tie(m.kill_wait_s, m.survives_deaths, m.shell_decides, m.waits_for_children);
    }
};

// What a site sets in mpi.conf and a job in its environment. Slurm reads the file; we judge the values.
enum class TransportKind : uint8_t { tcp, ucx, ofi, relay };

std::string_view to_string(TransportKind kind);

// How tasks reach the PMI server: not at all, by dialling PMI_PORT, or through the descriptor in PMI_FD.
enum class PmiAccess : uint8_t { none, port, descriptor };

// Where the ranks' data is kept: as under stock, in each client's own table, or in libpmix's shared files. `ahead` is
// libpmix's hash store, with the user's word that no key is put twice. The agent turns `automatic` into `shared` where
// stock would share.
enum class StoreKind : uint8_t { automatic, hash, shared, ahead };

// The defaults are those of setting_definitions(): make one with resolve_settings().
struct Settings {
    TransportKind transport{};
    std::chrono::seconds timeout{};  // no_deadline unless somebody has set one
    std::chrono::seconds silence_limit{};
    uint32_t tree_width{};
    uint32_t max_fence_bytes{};
    uint32_t max_described_ranks{};
    std::optional<PortRange> port_range;
    std::vector<Network> networks;
    std::string tmp_base;  // empty: Slurm's TmpFS
    Environment task_environment;
    Environment transport_environment;  // for UCX and libfabric in the agent
    std::string ucx_devices;
    std::string ucx_transports;
    PmiAccess pmi{};
    StoreKind store{};
    bool munge_clients{};
    bool ucx_is_optional{};  // stock's switch has chosen it, and a stock without UCX uses TCP
    bool fault_tolerant{};
    bool stacks{};
    bool exports_mpirun{};  // the tasks get that launcher's variables too
    bool exports_torch{};
    bool busy_poll{};
    bool debug{};
    std::vector<std::string> ignored;  // a warning for each bad value in one of stock's keys or variables

    // After this much silence a connection is given up and dialled again. At least half of the limit is left for that.
    std::chrono::seconds link_timeout() const { return std::clamp(silence_limit / 2, 1s, 30s); }

    // The ranks of a large step are told only of their own node's. libpmix 4's shared store does not work with gaps.
    bool is_large(uint32_t ranks) const { return store != StoreKind::shared && ranks > max_described_ranks; }
};

struct SettingDefinition {
    std::string_view key;                     // in mpi.conf
    std::vector<std::string_view> variables;  // a job's overrides; a later one wins
    std::string_view default_value;
    std::string_view allowed;
    bool (*apply)(Settings&, std::string_view value);  // false if the value is not allowed
};

std::span<const SettingDefinition> setting_definitions();

// Returns the values that `variable` allows if `value` is not one of them, and otherwise nothing.
std::optional<std::string_view> check_variable(std::string_view variable, std::string_view value);

// `site` holds mpi.conf's values by their keys as spelled in setting_definitions(). `job` overrides them.
// The error names the setting, its value and what is allowed. Stock runs a step whatever its own keys and variables
// hold, so a bad value in one of those is only ignored.
Result<Settings> resolve_settings(const KeyValues& site, const Environment& job);

}  // namespace pmix_custom
