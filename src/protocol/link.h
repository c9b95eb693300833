// What the two ends of a link say to each other about the link itself.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <tuple>

#include "base/bytes.h"
#include "base/crypto.h"
#include "job/ids.h"
#include "protocol/message_type.h"

namespace pmix_custom {

// An address is opaque to all but the transport that made it, and printable for the log.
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

namespace pmix_custom::handshake {

// Three frames open every link, on every transport:
//
//     acceptor -> Greeting   who I am, and a challenge
//     dialler  -> Hello      who I am, a challenge, and my proof of the secret
//     acceptor -> Answer     whether this link is the one to use, and my proof
//
// The acceptor speaks first so that a dialler learns of a wrong address before it proves anything.
enum class Decision : uint8_t {
    welcome,
    crossed,  // we dialled each other, and my link is the one that stays
    leaving,
};

struct Greeting {
    static constexpr auto type = MessageType::greeting;
    uint16_t version = protocol_version;
    StepId step;
    PeerId peer{};
    crypto::Nonce nonce{};

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.version, m.step, m.peer, m.nonce); }
};

struct Hello {
    static constexpr auto type = MessageType::hello;
    uint16_t version = protocol_version;
    StepId step;
    PeerId peer{};
    crypto::Nonce nonce{};
    crypto::Proof proof{};

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.version, m.step, m.peer, m.nonce, m.proof); }
};

struct Answer {
    static constexpr auto type = MessageType::answer;
    Decision decision = Decision::welcome;
    crypto::Proof proof{};

    static constexpr bool never_grows = true;
    static auto fields(auto& m) { return std::tie(m.decision, m.proof); }
};

}  // namespace pmix_custom::handshake

namespace pmix_custom::linking {

// The messages about the link itself, once the handshake is over. The last frame of a peer that has finished.
struct Goodbye : Empty {
    static constexpr auto type = MessageType::goodbye;
};

// Frames carry no numbers. Both ends count them, each priority by itself, across all the connections of a link.
struct Counts {
    uint64_t normal = 0;
    uint64_t urgent = 0;

    uint64_t& of(Priority priority) { return priority == Priority::urgent ? urgent : normal; }

    bool operator==(const Counts&) const = default;
    static auto fields(auto& m) { return std::tie(m.normal, m.urgent); }
};

// I have this many of your frames, so you need not keep them. It is not counted itself.
struct Received : Counts {
    static constexpr auto type = MessageType::received;
};

// Opens a connection: this many of my frames came before those that follow. It is left out if none did.
struct Resume : Counts {
    static constexpr auto type = MessageType::resume;
};

// Ends an outage. The question goes behind all that its sender had to send again, and so does the answer. So when the
// answer comes, the link has delivered what it owed in both directions. Neither is counted.
struct Echo {
    static constexpr auto type = MessageType::echo;
    bool is_answer = false;

    static auto fields(auto& m) { return std::tie(m.is_answer); }
};

}  // namespace pmix_custom::linking

namespace pmix_custom {

// One link, as `pmix-custom status` shows it.
struct LinkStatus {
    // A link is `stalled` if it can connect, but does not deliver what it owes.
    enum class State : uint8_t { idle, connecting, connected, left, lost, stalled };

    PeerId peer{};
    State state{};
    uint64_t queued_bytes = 0;
    uint64_t sent_bytes = 0;  // of payloads
    uint64_t received_bytes = 0;

    static auto fields(auto& m) { return std::tie(m.peer, m.state, m.queued_bytes, m.sent_bytes, m.received_bytes); }
};

constexpr const char* name_of(LinkStatus::State state) {
    constexpr std::array names = {"idle", "connecting", "connected", "left", "lost", "stalled"};
    return static_cast<size_t>(state) < names.size() ? names[static_cast<size_t>(state)] : "unknown";
}

// What the two ends of a tunnel through the coordinator say to each other.
struct RelayPacket {
    enum class Kind : uint8_t { open, data, credit, finish, reset };

    Kind kind = Kind::data;
    uint32_t tunnel = 0;  // numbered by the side that dialled
    bool from_dialler = false;
    uint32_t credit_bytes = 0;
    Bytes data;

    // What a carrier returns for a packet that it can't deliver.
    RelayPacket bounce() const { return {Kind::reset, tunnel, !from_dialler, 0, {}}; }

    static auto fields(auto& m) { return std::tie(m.kind, m.tunnel, m.from_dialler, m.credit_bytes, m.data); }
};

}  // namespace pmix_custom
