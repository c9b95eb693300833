#include "agent/end_report.h"

#include "base/text.h"
#include "linux/cgroup.h"
#include "node/links.h"
#include "protocol/slurmd_log.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

Result<> report_agent_ended(const launch::Instructions& instructions, const std::vector<std::string>& arguments) {
    const launch::SiteInfo& site = instructions.site;
    const auto number = [&](size_t index) { return parse_number<uint32_t>(arguments.at(index)).value_or(0); };
    control::AgentEnded ended{site.node_name, std::nullopt};
    if (!arguments.empty()) ended = {site.node_name, static_cast<int32_t>(number(0)), number(1), number(2)};
    // The agent had a cgroup of its own inside the job's, and the keeper removes that only when the step is over.
    if (ended.wait_status == SIGKILL && !arguments.at(3).empty()) {
        const std::filesystem::path own = arguments.at(3);
        const bool is_v1 = access((own / "cgroup.controllers").c_str(), F_OK) != 0;
        ended.killed_for_memory = Cgroup{{}, own, is_v1}.memory_kills() > 0;
        ended.jobs_limit_mib = Cgroup{{}, own.parent_path(), is_v1}.memory_limit().value_or(0) >> 20U;
    }
    const auto ticket = Ticket::from_text(instructions.ticket);
    const auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);
    if (!ticket || !ticket->details() || ticket->ranks > max_ranks) return {};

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
    return (*loop)->run();
}

}  // namespace pmix_custom
