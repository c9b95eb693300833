// What is known of one rank: how far it has come, and how it ended.
#pragma once

#include <sys/wait.h>

#include <csignal>
#include <optional>
#include <tuple>

#include "job/ids.h"

namespace pmix_custom {

// How far a rank has come with PMIx or PMI. A task may run one client after another, and so come round again.
enum class Stage : uint8_t {
    launched,
    connected,
    finalized,
    lost,  // its client, which was not the task itself or has outlived its socket, has gone without finalizing
};

// A shell exits with 128 plus its program's signal. Above the standard signals, a code is more likely the program's
// own.
inline std::optional<int> signal_by_shell(int wait_status) {
    const int signal = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) - 128 : 0;
    return signal > 0 && signal <= SIGSYS ? std::optional(signal) : std::nullopt;
}

struct RankState {
    Rank rank = 0;
    Stage stage = Stage::launched;
    bool ended = false;                          // of the task
    std::optional<int32_t> wait_status;          // of that task, if the kernel or Slurm has told us
    uint32_t pid = 0;                            // 0 until the task has reached its hook
    std::optional<uint32_t> refused_uid = {};    // of a client on its node, if the rank ended without connecting
    std::optional<int32_t> program_status = {};  // of a lost client behind a wrapper, if the kernel has told us
    bool is_torch = false;                       // PyTorch's ranks never connect, but need each other as MPI's do
    bool may_dump_core = false;                  // its limit on core files was over 0 when its program began

    // How its program has ended. A wrapper's status says that only if it is a failure.
    std::optional<int32_t> program_end() const {
        return stage == Stage::lost && wait_status.value_or(0) == 0 ? program_status : wait_status;
    }
    // The signal that killed the task, or the program if a shell has passed that on.
    std::optional<int> signal() const {
        const auto end = program_end();
        if (!end) return std::nullopt;
        return WIFSIGNALED(*end) ? WTERMSIG(*end) : signal_by_shell(*end);
    }
    bool never_finalized() const { return stage == Stage::lost || (ended && stage == Stage::connected); }
    bool died() const { return never_finalized() || (is_torch && wait_status.value_or(0) != 0); }
    // The rank will join nothing any more, unless its task starts another client.
    bool gone() const { return ended || stage == Stage::lost; }
    bool finished() const { return gone() || stage == Stage::finalized; }

    static auto fields(auto& m) {
        return std::tie(m.rank, m.stage, m.ended, m.wait_status, m.pid, m.refused_uid, m.program_status, m.is_torch,
                        m.may_dump_core);
    }
};

}  // namespace pmix_custom
