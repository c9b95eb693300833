#include "peer/handshake.h"

namespace pmix_custom::handshake {
namespace {

// What a proof covers: the message that carries it, both names and both challenges. It is good for nothing else.
Bytes statement(MessageType carrier, const Greeting& greeting, const Hello& hello, Decision decision = {}) {
    wire::Writer writer;
    writer.put(carrier);
    writer.put(greeting);
    writer.put(hello.peer);
    writer.put(hello.nonce);
    writer.put(decision);
    return std::move(writer).finish().flatten();
}

template <class Message>
Result<Message> opening_in(const Frame& frame, const Identity& self) {
    wire::Reader reader(frame.payload.flatten());
    const auto version = reader.read<uint16_t>();
    if (frame.type == static_cast<uint16_t>(Message::type) && reader.good() && version != protocol_version) {
        return fail(Errc::unsupported, "it speaks protocol version {}, and we speak {}", version, protocol_version);
    }
    auto message = message_in<Message>(frame);
    if (message && message->step != self.step) {
        return fail(Errc::refused, "it belongs to step {}", to_string(message->step));
    }
    return message;
}

Failure wrong_secret() {
    return fail(Errc::refused, "it does not know this step's secret");
}

}  // namespace

Greeting greet(const Identity& self) {
    return {protocol_version, self.step, self.peer, crypto::random_nonce()};
}

Result<Hello> check_hello(const Identity& self, const Greeting& sent, const Frame& received) {
    auto hello = opening_in<Hello>(received, self);
    if (hello && !crypto::verify(self.secret, statement(Hello::type, sent, *hello).view(), hello->proof)) {
        return wrong_secret();
    }
    return hello;
}

Answer answer(const Identity& self, const Greeting& sent, const Hello& received, Decision decision) {
    return {decision, crypto::prove(self.secret, statement(Answer::type, sent, received, decision).view())};
}

Result<Greeting> check_greeting(const Identity& self, PeerId expected, const Frame& received) {
    auto greeting = opening_in<Greeting>(received, self);
    if (greeting && greeting->peer != expected) return fail(Errc::refused, "another node answers there");
    return greeting;
}

Hello introduce(const Identity& self, const Greeting& received) {
    Hello hello{protocol_version, self.step, self.peer, crypto::random_nonce(), {}};
    hello.proof = crypto::prove(self.secret, statement(Hello::type, received, hello).view());
    return hello;
}

Result<Decision> check_answer(const Identity& self, const Greeting& greeting, const Hello& sent,
                              const Frame& received) {
    const auto reply = message_in<Answer>(received);
    if (!reply) return failure_of(reply);
    if (!crypto::verify(self.secret, statement(Answer::type, greeting, sent, reply->decision).view(), reply->proof)) {
        return wrong_secret();
    }
    return reply->decision;
}

}  // namespace pmix_custom::handshake
