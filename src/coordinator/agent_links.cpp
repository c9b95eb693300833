#include "coordinator/agent_links.h"

#include "base/countdown.h"

namespace pmix_custom {

void AgentLinks::inspect(std::function<void(const Statuses&)> done, control::Inspect request) {
    const auto statuses = std::make_shared<Statuses>();
    const auto answered = countdown(layout_.node_count(), [statuses, done = std::move(done)] { done(*statuses); });
    for (NodeId node = 0; node < layout_.node_count(); ++node) {
        const auto note = [statuses, answered, node](Result<control::NodeStatus> status) {
            if (status) statuses->emplace(node, std::move(*status));
            answered();
        };
        outage_of(node) ? note(fail("it is cut off")) : ask(node, request, timing::inspection, note);
    }
}

}  // namespace pmix_custom
