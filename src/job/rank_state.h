// What is known of one rank: how far it has come, and how it ended.
#pragma once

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

struct RankState {
    Rank rank = 0;
    Stage stage = Stage::launched;
    bool ended = false;                          // its task has
    std::optional<int32_t> wait_status;          // of that task, if the kernel or Slurm has told us
    uint32_t pid = 0;                            // 0 until the task has reached its hook
    std::optional<uint32_t> refused_uid = {};    // of a client on its node, if the rank ended without connecting
    std::optional<int32_t> program_status = {};  // of a lost client behind a wrapper, if the kernel has told us

    // How its program has ended. A wrapper's status says that only if it is a failure.
    std::optional<int32_t> program_end() const {
        return stage == Stage::lost && wait_status.value_or(0) == 0 ? program_status : wait_status;
    }
    bool died() const { return stage == Stage::lost || (ended && stage == Stage::connected); }
    // It will join nothing any more, unless its task starts another client.
    bool gone() const { return ended || stage == Stage::lost; }
    bool finished() const { return gone() || stage == Stage::finalized; }

    static auto fields(auto& m) {
        return std::tie(m.rank, m.stage, m.ended, m.wait_status, m.pid, m.refused_uid, m.program_status);
    }
};

}  // namespace pmix_custom
