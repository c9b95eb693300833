// What `pmix-custom status` asks of a coordinator.
#pragma once

#include <map>
#include <vector>

#include "protocol/control.h"

namespace pmix_custom {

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

struct GetStatus {
    static constexpr auto type = MessageType::get_status;
    using Reply = StepStatus;
    bool with_stacks = false;

    static auto fields(auto& m) { return std::tie(m.with_stacks); }
};

}  // namespace pmix_custom
