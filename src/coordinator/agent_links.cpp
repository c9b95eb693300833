#include "coordinator/agent_links.h"

namespace pmix_custom {

void AgentLinks::inspect(std::function<void(const Statuses&)> done, control::Inspect request) {
    struct Poll {
        Statuses statuses;
        uint32_t pending = 0;
        std::function<void(const Statuses&)> done;
    };
    const auto poll = std::make_shared<Poll>(Poll{{}, layout_.node_count(), std::move(done)});
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        const auto note = [poll, node](Result<control::NodeStatus> status) {
            if (status) poll->statuses.emplace(node, std::move(*status));
            if (--poll->pending == 0) poll->done(poll->statuses);
        };
        outage_of(node) ? note(fail("it is cut off")) : ask(node, request, timing::inspection, note);
    }
}

}  // namespace pmix_custom
