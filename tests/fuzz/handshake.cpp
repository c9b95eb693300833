// The input is a change to each true frame of a handshake. No changed frame may lead to a link.
#include "peer/opening.h"

#include "fuzz.h"

namespace pmix_custom {
namespace {

Frame changed(const Frame& frame, std::string_view change) {
    std::string payload(frame.payload.flatten().view());
    const auto type = static_cast<uint16_t>(frame.type ^ fuzz::take_byte(change));
    payload.resize(payload.size() ^ fuzz::take_byte(change));
    for (char& byte : payload) byte = static_cast<char>(byte ^ fuzz::take_byte(change));
    return {type, frame.tag, Bytes(std::move(payload))};
}

bool same_frame(const Frame& a, const Frame& b) {
    return a.type == b.type && a.payload.flatten() == b.payload.flatten();
}

}  // namespace

FUZZ(fuzz_handshake) {
    using namespace handshake;
    const Identity acceptor{{7, 1}, PeerId{0}, {4, 2}};
    const Identity dialler{{7, 1}, PeerId{1}, {4, 2}};
    const Greeting greeting = greet(acceptor);
    const Hello hello = introduce(dialler, greeting);
    const Answer reply = answer(acceptor, greeting, hello, Decision::welcome);

    // A greeting proves nothing, so a changed challenge comes to light one frame later.
    const Frame other_greeting = changed(frame_of(greeting), input);
    const auto greeted = check_greeting(dialler, acceptor.peer, other_greeting);
    const bool linked = greeted && check_hello(acceptor, greeting, frame_of(introduce(dialler, *greeted)));
    REQUIRE(linked == same_frame(other_greeting, frame_of(greeting)));

    const Frame other_hello = changed(frame_of(hello), input);
    REQUIRE(check_hello(acceptor, greeting, other_hello).has_value() == same_frame(other_hello, frame_of(hello)));

    const Frame other_reply = changed(frame_of(reply), input);
    REQUIRE(check_answer(dialler, greeting, hello, other_reply).has_value() ==
            same_frame(other_reply, frame_of(reply)));
}

}  // namespace pmix_custom
