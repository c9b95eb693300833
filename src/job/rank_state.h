// What is known of one rank: how far it has come, and how it ended.
#pragma once

#include <optional>
#include <tuple>

#include "job/ids.h"

namespace pmix_custom {

// How far a rank has come with PMIx or PMI.
enum class Stage : uint8_t { launched, connected, finalized };

struct RankState {
    Rank rank = 0;
    Stage stage = Stage::launched;
    bool ended = false;
    std::optional<int32_t> wait_status;  // of a task that has ended, where the kernel tells us
    uint32_t pid = 0;
    std::optional<uint32_t> refused_uid = {};  // of a client on its node, if the rank ended without connecting

    bool died() const { return ended && stage == Stage::connected; }
    static auto fields(auto& m) { return std::tie(m.rank, m.stage, m.ended, m.wait_status, m.pid, m.refused_uid); }
};

}  // namespace pmix_custom
