// Makes and checks the three frames of protocol/handshake.h.
#pragma once

#include "protocol/handshake.h"

namespace pmix_custom {

struct Identity {
    StepId step;
    PeerId peer{};
    crypto::Secret secret{};
};

namespace handshake {

// The acceptor's side.
Greeting greet(const Identity& self);
Result<Hello> check_hello(const Identity& self, const Greeting& sent, const Frame& received);
Answer answer(const Identity& self, const Greeting& sent, const Hello& received, Decision decision);

// The dialler's side. The error is `unsupported` for another protocol version.
Result<Greeting> check_greeting(const Identity& self, PeerId expected, const Frame& received);
Hello introduce(const Identity& self, const Greeting& received);
Result<Decision> check_answer(const Identity& self, const Greeting& greeting, const Hello& sent, const Frame& received);

}  // namespace handshake
}  // namespace pmix_custom
