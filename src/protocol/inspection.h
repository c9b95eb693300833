// The messages of looking at a step, apart from those between an agent and its coordinator.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "protocol/control.h"

namespace pmix_custom::sampling {

// What an agent and its sampler say to each other.
//
//     pmix-custom-sampler RELEASE MEMORY_BYTES RANK:PID...
//     pmix-custom-sampler RELEASE MEMORY_BYTES --core DIRECTORY RANK:PID
//     pmix-custom-sampler RELEASE MEMORY_BYTES --watch RANK:PID...
//
// The sampler's standard output takes datagrams. Each is a StackGroup of one thread, and a process's main thread comes
// last. With --watch, each is the Stillness of one check, and the first that is not `held` is the last.
//
// Without arguments, as `pmix-custom doctor` runs it, the sampler tries its perf events as an ordinary user. If one
// fails it prints a line, which is one of the two words below and the reason.
inline constexpr std::string_view no_samples = "samples: ";
inline constexpr std::string_view no_breakpoints = "breakpoints: ";
inline constexpr std::string_view to_watch = "--watch";
inline constexpr std::string_view of_core = "--core";

// Exit codes
inline constexpr int out_of_memory = 3;
inline constexpr int other_release = 4;  // which can't work with that of the agent

}  // namespace pmix_custom::sampling

namespace pmix_custom {

// What `pmix-custom status` asks of a coordinator.
struct OpenWait {
    control::Wait wait;
    RankSet missing;

    static auto fields(auto& m) { return std::tie(m.wait, m.missing); }
};

struct StepStatus {
    Bytes layout;
    std::map<NodeId, control::NodeStatus> nodes;  // those that answered
    std::vector<NodeId> finished_nodes;
    std::vector<OpenWait> waits;
    std::optional<ProcessId> parent;
    std::optional<StackPicture> stacks;

    static auto fields(auto& m) { return std::tie(m.layout, m.nodes, m.finished_nodes, m.waits, m.parent, m.stacks); }
};

// What the tool on srun's host passes on to the one that the user has called.
struct StatusAnswer {
    std::optional<StepStatus> status;
    Error error;

    static auto fields(auto& m) { return std::tie(m.status, m.error); }
};

struct GetStatus {
    static constexpr auto type = MessageType::get_status;
    using Reply = StepStatus;
    bool with_stacks = false;

    static auto fields(auto& m) { return std::tie(m.with_stacks); }
};

}  // namespace pmix_custom
