// Three frames open every link, on every transport:
//
//     acceptor -> Greeting   who I am, and a challenge
//     dialler  -> Hello      who I am, a challenge, and my proof of the secret
//     acceptor -> Answer     whether this link is the one to use, and my proof
//
// The acceptor speaks first so that a dialler learns of a wrong address before it proves anything.
#pragma once

#include "base/crypto.h"
#include "protocol/message_type.h"
#include "protocol/peer_id.h"

namespace pmix_custom::handshake {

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

    static auto fields(auto& m) { return std::tie(m.version, m.step, m.peer, m.nonce); }
};

struct Hello {
    static constexpr auto type = MessageType::hello;
    uint16_t version = protocol_version;
    StepId step;
    PeerId peer{};
    crypto::Nonce nonce{};
    crypto::Proof proof{};

    static auto fields(auto& m) { return std::tie(m.version, m.step, m.peer, m.nonce, m.proof); }
};

struct Answer {
    static constexpr auto type = MessageType::answer;
    Decision decision = Decision::welcome;
    crypto::Proof proof{};

    static auto fields(auto& m) { return std::tie(m.decision, m.proof); }
};

}  // namespace pmix_custom::handshake
