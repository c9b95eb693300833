// Three frames open every link, on every transport:
//
//     acceptor -> Greeting   who I am, and a challenge
//     dialler  -> Hello      who I am, a challenge, and my proof of the secret
//     acceptor -> Answer     whether this link is the one to use, and my proof
//
// The acceptor speaks first so that a dialler learns of a wrong address before it proves anything.
#pragma once

#include "base/crypto.h"
#include "job/ids.h"
#include "peer/message_type.h"

namespace pmix_custom {

struct Identity {
    StepId step;
    NodeId node = 0;
    crypto::Secret secret{};
};

namespace handshake {

enum class Verdict : uint8_t {
    welcome,
    crossed,  // we dialled each other, and my link is the one that stays
    leaving,
};

struct Greeting {
    static constexpr auto type = MessageType::greeting;
    uint16_t version = protocol_version;
    StepId step;
    NodeId node = 0;
    crypto::Nonce nonce{};

    static auto fields(auto& m) { return std::tie(m.version, m.step, m.node, m.nonce); }
};

struct Hello {
    static constexpr auto type = MessageType::hello;
    uint16_t version = protocol_version;
    StepId step;
    NodeId node = 0;
    crypto::Nonce nonce{};
    crypto::Proof proof{};

    static auto fields(auto& m) { return std::tie(m.version, m.step, m.node, m.nonce, m.proof); }
};

struct Answer {
    static constexpr auto type = MessageType::answer;
    Verdict verdict = Verdict::welcome;
    crypto::Proof proof{};

    static auto fields(auto& m) { return std::tie(m.verdict, m.proof); }
};

// The acceptor's side.
Greeting greet(const Identity& self);
Result<Hello> check_hello(const Identity& self, const Greeting& sent, const Frame& received);
Answer answer(const Identity& self, const Greeting& sent, const Hello& received, Verdict verdict);

// The dialler's side. The error is `unsupported` for another protocol version.
Result<Greeting> check_greeting(const Identity& self, NodeId expected, const Frame& received);
Hello introduce(const Identity& self, const Greeting& received);
Result<Verdict> check_answer(const Identity& self, const Greeting& greeting, const Hello& sent, const Frame& received);

}  // namespace handshake
}  // namespace pmix_custom
