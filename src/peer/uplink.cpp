#include "peer/uplink.h"

#include "base/log.h"
#include "base/text.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom {
namespace {

PeerTable::Options table_options(const Ticket& ticket, const Uplink::Options& uplink) {
    const Address address = tcp::endpoint_text(uplink.srun_host, ticket.port);
    PeerTable::Options options;
    options.self = {ticket.step, uplink.id, ticket.secret};
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    options.connect_timeout = uplink.patience;
    options.locate = [address](NodeId, const Callback<std::vector<Address>>& found) { found(std::vector{address}); };
    options.name_of = [address](NodeId) { return "srun at " + address; };
    return options;
}

}  // namespace

Uplink::Uplink(EventLoop& loop, const Clock& clock, const Ticket& ticket, const Options& options)
    : patience_(options.patience),
      transport_(loop, options.silence_limit),
      table_(loop, transport_, table_options(ticket, options)),
      messenger_(loop, clock, table_) {
    table_.connect(control::coordinator_id);
}

void Uplink::report(const control::Failed& failure, Callback<> heard) {
    log::error("{}", failure.message);
    ask(failure, patience_, [heard = std::move(heard)](const Result<Empty>& reply) {
        if (heard) heard(reply.map([](Empty) {}));
    });
}

void Uplink::report_abort(const Layout& layout, Rank rank, int code, std::string_view text, Callback<> heard) {
    std::string message = fmt::format("{} aborted the step with code {}", layout.describe(rank), code);
    // "N/A" is all that Open MPI 4 ever has to say.
    text = trim(text);
    message += text.empty() || text == "N/A" ? "" : ": " + printable(text);
    // An exit status has eight bits, and a failure must not wrap around to success.
    const int low_bits = static_cast<uint8_t>(code);
    report({message + ". See its output for why.", code != 0 && low_bits == 0 ? 1 : low_bits, false, rank},
           std::move(heard));
}

}  // namespace pmix_custom
