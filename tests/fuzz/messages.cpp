// Every message that a peer, a task or srun can send. What decodes has a stable encoding.
#include "fuzz.h"
#include "protocol/all_messages.h"

namespace pmix_custom {
namespace {

template <class Message>
void decode_as(const Bytes& input) {
    const auto message = wire::decode_payload<Message>(input);
    if (!message) return;
    const Bytes again = wire::encode(*message).flatten();
    REQUIRE(wire::encode(wire::decode<Message>(again).value()).flatten() == again);
}

std::vector<void (*)(const Bytes&)> all_decoders() {
    std::vector<void (*)(const Bytes&)> decoders;
    const auto add = [&]<class Message>(const Message&) {
        decoders.push_back(decode_as<Message>);
        if constexpr (requires { typename Message::Reply; }) decoders.push_back(decode_as<typename Message::Reply>);
    };
    AllMessages::for_each(add);
    return decoders;
}

}  // namespace

FUZZ(fuzz_messages) {
    static const auto decoders = all_decoders();
    const uint8_t choice = fuzz::take_byte(input);
    decoders.at(choice % decoders.size())(Bytes(std::string(input)));
}

}  // namespace pmix_custom
