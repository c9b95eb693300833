// How the two ends of a link name and find each other.
#pragma once

#include <cstdint>
#include <string>

#include "job/ids.h"

namespace pmix_custom {

// Opaque to all but the transport that made it. Printable, for the log.
using Address = std::string;

// The number by which a process goes on its links. Each of the three kinds of link has its own numbering.
enum class PeerId : uint32_t {};

constexpr uint32_t number_of(PeerId peer) {
    return static_cast<uint32_t>(peer);
}

// Between agents, each goes by its node.
constexpr PeerId peer_for_node(NodeId node) {
    return PeerId{node};
}
constexpr NodeId node_of_peer(PeerId peer) {
    return number_of(peer);
}

// On a control link an agent goes by one of its ranks, which it knows before it has the layout. A process that dials
// only to report a failure takes a number from the step's size up: a task's hook by its rank, and any other at random.
inline constexpr PeerId coordinator_peer{UINT32_MAX};
constexpr PeerId peer_for_agent(Rank any_of_its_ranks) {
    return PeerId{any_of_its_ranks};
}
constexpr PeerId peer_for_hook(Rank rank, uint32_t step_size) {
    return PeerId{step_size + rank};
}

// Between the coordinators of one job, each goes by its step.
constexpr PeerId peer_for_step(StepId step) {
    return PeerId{step.step};
}
constexpr StepId step_of_peer(uint32_t job, PeerId peer) {
    return {job, number_of(peer)};
}

}  // namespace pmix_custom
