// What administrators' scripts read of a failed step: one line of JSON in a slurmd log. mpi_pmix_custom(8) has the
// format, which is a promise.
#pragma once

#include <optional>
#include <string>

#include "job/rank_set.h"

namespace pmix_custom {

// The numbers travel between nodes.
enum class FailureKind : uint8_t {
    other,
    signal,
    exit,
    abort,
    missing,
    memory,
    node_memory,
    disk,
    timeout,
    start,
    agent,
    link
};

// A record comes from the user's own srun, so the user could forge any of its fields.
struct FailureRecord {
    FailureKind kind = FailureKind::other;
    RankSet ranks = {};
    std::optional<int32_t> signal = {};
    std::optional<int32_t> code = {};
    std::string node = {};

    // `step` and `uid` come from root.
    std::string to_json(StepId step, uint32_t uid) const;

    static auto fields(auto& m) { return std::tie(m.kind, m.ranks, m.signal, m.code, m.node); }
};

}  // namespace pmix_custom
