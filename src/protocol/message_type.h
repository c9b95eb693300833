// The numbers of all messages, and the way from a message to a frame and back.
#pragma once

#include <cstdint>

#include "base/wire.h"
#include "io/frame.h"

namespace pmix_custom {

// The handshake's first field. All releases so far have the same.
inline constexpr uint16_t protocol_version = 1;

// Every frame type, as doc/dev/protocol.md lists them. A message is a wire record with a static `type`.
enum class MessageType : uint16_t {
    // Any link
    greeting = 1,
    hello = 2,
    answer = 3,
    goodbye = 4,
    reply = 5,
    refusal = 6,
    received = 7,
    resume = 8,
    echo = 9,

    // Between agents
    offer = 16,
    ready = 17,
    contribution = 18,
    outcome = 19,
    piece = 20,
    probe = 21,
    broken = 22,
    fetch = 23,

    // Between an agent and its coordinator: the step's life
    get_layout = 32,
    join = 33,
    locate = 34,
    in_use = 35,
    progress = 36,
    stranded = 37,
    link_lost = 38,
    failed = 39,
    overdue = 40,
    inspect = 41,
    terminate = 42,
    relayed = 43,
    trace = 44,
    notice = 45,
    agent_ended = 46,
    get_verdict = 47,
    get_rendezvous = 48,
    get_stacks = 49,
    unanswered = 50,
    findings = 51,
    get_crash = 52,
    watch_ranks = 56,
    died = 60,
    meet_survivors = 61,

    // Services of a coordinator, to its agents and to the job's other coordinators
    publish = 64,
    lookup = 65,
    unpublish = 66,
    describe_step = 67,
    exchange = 68,
    spawn = 69,
    event = 70,
    signal = 71,
    say = 72,
    survey = 73,
    spawn_report = 74,
    list_processes = 75,
    get_status = 76,
    parent_ending = 77,
    get_neighbours = 78,
};

template <class Message>
Frame frame_of(const Message& message, uint32_t tag = 0) {
    return {static_cast<uint16_t>(Message::type), tag, wire::encode_payload(message)};
}

template <class Message>
Result<Message> message_in(const Frame& frame) {
    if (frame.type != static_cast<uint16_t>(Message::type)) {
        return Failure(Error{Errc::malformed, "unexpected message"});
    }
    return wire::decode_payload<Message>(frame.payload);
}

// The body of a message or reply that has nothing to say.
struct Empty {
    static auto fields(auto& /*m*/) { return std::tie(); }
};

}  // namespace pmix_custom
