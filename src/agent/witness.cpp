#include "agent/witness.h"

#include <unistd.h>

#include "agent/root/slurmd_log.h"
#include "node/links.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {
namespace {

Result<Ticket> read_ticket() {
    constexpr size_t max_variable_bytes = size_t{256} << 10U;
    std::string text(max_variable_bytes, '\0');
    const ssize_t size = pread(launch::ticket_fd, text.data(), text.size(), 0);
    if (size < 0) return fail_errno("the ticket");
    return Ticket::from_text(std::string_view(text).substr(0, static_cast<size_t>(size)));
}

}  // namespace

void report_agent_ended(const launch::SiteInfo& site, const control::AgentEnded& ended) {
    const auto ticket = read_ticket();
    const auto loop = EventLoop::create();
    if (!ticket || ticket->dialect != our_dialect || ticket->ranks > max_ranks || !loop) return;

    TcpTransport transport(**loop, timing::report_link_timeout);
    const PeerId self = peer_for_hook(ticket->ranks + crypto::random_below(1U << 31U), ticket->ranks);
    Uplink uplink(**loop, **loop, transport, *ticket,
                  {tcp::endpoint_text(site.srun_host, ticket->port), self, timing::report_link_timeout});
    uplink.ask(ended, no_deadline, [&](const Result<control::Terminate>& order) {
        if (order && !order->message.empty()) log::error("{}", order->message);
        if (order && order->record) slurmd_log::record_failure(*order->record);
        if (!order) log::info("can't tell srun that the agent has ended: {}", order.error().message);
        uplink.leave(timing::brief_goodbye, [&] { (*loop)->stop(); });
    });
    if (const auto ran = (*loop)->run(); !ran) log::error("{}", ran.error().message);
}

}  // namespace pmix_custom
