// No message carries a round's number: links keep order, so each belongs to the oldest round that still lacks it.
#pragma once

#include "job/activity.h"
#include "protocol/message_type.h"

namespace pmix_custom::collective {

// Child to parent: I have this much for you. Sent in place of a large contribution.
struct Offer {
    static constexpr auto type = MessageType::offer;
    CollectiveId id;
    uint32_t bytes = 0;

    static auto fields(auto& m) { return std::tie(m.id, m.bytes); }
};

// Parent to child: I am in this round too, so send what you offered.
struct Ready {
    static constexpr auto type = MessageType::ready;
    CollectiveId id;

    static auto fields(auto& m) { return std::tie(m.id); }
};

// Child to parent: the data of my whole subtree.
struct Contribution {
    static constexpr auto type = MessageType::contribution;
    CollectiveId id;
    Rope data;

    static auto fields(auto& m) { return std::tie(m.id, m.data); }
};

// Down the wide tree: everyone has joined. It holds the result, or else nothing and the result follows in pieces.
struct Outcome {
    static constexpr auto type = MessageType::outcome;
    CollectiveId id;
    uint32_t total_bytes = 0;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.id, m.total_bytes, m.data); }
};

// Down the narrow tree: the next part of the result. It may arrive before the outcome.
struct Piece {
    static constexpr auto type = MessageType::piece;
    CollectiveId id;
    uint32_t total_bytes = 0;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.id, m.total_bytes, m.data); }
};

// To a neighbour that keeps us waiting: this round is open. It makes the neighbour look at its own ranks, and gives us
// a link whose end we will notice.
struct Probe {
    static constexpr auto type = MessageType::probe;
    CollectiveId id;

    static auto fields(auto& m) { return std::tie(m.id); }
};

// To every neighbour: no round of this queue will complete again.
struct Broken {
    static constexpr auto type = MessageType::broken;
    static constexpr auto priority = Priority::urgent;
    CollectiveId id;
    Error reason;

    static auto fields(auto& m) { return std::tie(m.id, m.reason); }
};

// The rest are the data of some collectives, which arrive end to end. Those of a fence are in fence.h.

// One node's stretch of PMI's ring, and what it shows at either end.
struct RingArc {
    NodeId node = 0;
    uint32_t ranks = 0;
    std::string left;
    std::string right;

    static auto fields(auto& m) { return std::tie(m.node, m.ranks, m.left, m.right); }
};

// One node's part of a PMIx group.
struct GroupShare {
    uint64_t context_id = 0;  // its proposal
    Bytes endpoints;          // libpmix 4 and 5
    Bytes member_info;        // libpmix 6 and later

    static auto fields(auto& m) { return std::tie(m.context_id, m.endpoints, m.member_info); }
};

// What the root brings back from its exchange with other steps.
struct CrossStepResult {
    std::optional<Error> error;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.error, m.data); }
};

}  // namespace pmix_custom::collective
