// Every message that a peer, a task or srun can send. What decodes has a stable encoding no longer than its input.
#include "protocol/collective.h"

#include "fuzz.h"
#include "protocol/control.h"
#include "protocol/launch.h"
#include "protocol/services.h"
#include "protocol/spawn.h"
#include "protocol/ticket.h"

namespace pmix_custom {
namespace {

template <class Message>
void decode_as(const Bytes& input) {
    const auto message = wire::decode<Message>(input);
    if (!message) return;
    const Bytes again = wire::encode(*message).flatten();
    REQUIRE(again.size() <= input.size());
    REQUIRE(wire::encode(wire::decode<Message>(again).value()).flatten() == again);
}

template <class... Messages>
void decode_as_one_of(uint8_t choice, const Bytes& input) {
    const std::array decoders = {&decode_as<Messages>...};
    decoders.at(choice % decoders.size())(input);
}

}  // namespace

FUZZ(fuzz_messages) {
    using namespace collective;
    using namespace control;
    using namespace launch;
    using namespace service;
    const uint8_t choice = fuzz::take_byte(input);
    decode_as_one_of<Offer, Contribution, Outcome, Piece, Broken, NodeStatus, Join, Locate::Reply, Ended, Stranded,
                     LinkLost, Failed, Overdue, Relayed, Publish, Lookup, Lookup::Reply, Unpublish, Fetch, Spawn,
                     SiteInfo, TaskCall, TaskHello, TaskReply, Ticket::Details, Trace, DescribeStep, Exchange, Event,
                     Signal, Say, Survey, Survey::Reply, ListProcesses::Reply, SpawnOrder, SpawnReport>(
        choice, Bytes(std::string(input)));
}

}  // namespace pmix_custom
