#include "node/uplink.h"

#include "base/log.h"

namespace pmix_custom {
namespace {

PeerTable::Options table_options(const Ticket& ticket, const Uplink::Options& uplink) {
    const Address address = uplink.srun;
    PeerTable::Options options;
    options.self = {ticket.step, uplink.self, ticket.secret};
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    if (uplink.link_timeout) {
        options.policy = PeerTable::Policy::always;
        options.link_timeout = *uplink.link_timeout;
    }
    options.locate = [address](PeerId, const Callback<std::vector<Address>>& found) { found(std::vector{address}); };
    options.name_of = [address](PeerId) { return "srun at " + address; };
    return options;
}

}  // namespace

Uplink::Uplink(Loop& loop, const Clock& clock, Transport& transport, const Ticket& ticket, const Options& options)
    : options_(options), table_(loop, transport, table_options(ticket, options)), messenger_(loop, clock, table_) {
    table_.connect(coordinator_peer);
}

void Uplink::report(const control::Failed& failure, Callback<> heard) {
    log::error("{}", failure.message);
    ask(failure, no_deadline, [heard = std::move(heard)](const Result<Empty>& reply) {
        if (heard) heard(reply.map([](Empty) {}));
    });
}

}  // namespace pmix_custom
