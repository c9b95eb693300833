#include "coordinator/status.h"

#include "coordinator/absentees.h"
#include "coordinator/coordinator.h"
#include "coordinator/siblings.h"

namespace pmix_custom {
namespace {

struct GetStatus : Empty {
    static constexpr auto type = MessageType::get_status;
    using Reply = StepStatus;
};

StepStatus status_from(const Coordinator& coordinator, const Agents::Statuses& nodes) {
    // Finding who is missing takes a pass over the ranks.
    constexpr size_t max_waits = 64;
    const Layout& layout = coordinator.plan().layout;
    StepStatus status{layout.encode(), nodes, {}, {}};
    for (NodeId node = 0; node < layout.node_count(); ++node) {
        const auto& fate = coordinator.roll().member(node).fate;
        if (fate && fate->code == Errc::left) status.finished_nodes.push_back(node);
    }
    std::map<std::pair<std::string, RankSet>, uint32_t> longest;
    for (const auto& [node, there] : nodes) {
        for (const control::Wait& wait : there.waits) {
            uint32_t& waited_ms = longest[{wait.activity, wait.ranks}];
            waited_ms = std::max(waited_ms, wait.waited_ms);
        }
    }
    for (const auto& [what, waited_ms] : longest) {
        if (status.waits.size() == max_waits) break;
        const control::Wait wait{what.first, what.second, {}, waited_ms};
        status.waits.push_back({wait, find_absentees(layout, coordinator.roll(), nodes, wait).ranks});
    }
    return status;
}

}  // namespace

void serve_status(Coordinator& coordinator, Siblings& siblings) {
    siblings.messenger().serve<GetStatus>([&coordinator](NodeId, GetStatus, Callback<StepStatus> reply) {
        coordinator.agents().inspect([&coordinator, reply = std::move(reply)](const Agents::Statuses& nodes) {
            reply(status_from(coordinator, nodes));
        });
    });
}

std::vector<StepId> steps_on_this_host(uint32_t job) {
    return Siblings::on_this_host(job);
}

Result<StepStatus> ask_status(StepId step) {
    const auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);
    const crypto::Nonce random = crypto::random_nonce();
    const NodeId number =
        Siblings::first_visitor + (wire::load<uint32_t>(reinterpret_cast<const char*>(random.data())) >> 2U);

    Result<StepStatus> status = fail("no answer");
    Siblings steps(**loop, {step.job, number});
    steps.ask(step, GetStatus{}, 5s, [&](Result<StepStatus> reply) {
        status = std::move(reply);
        (*loop)->stop();
    });
    return (*loop)->run().and_then([&] { return status; });
}

}  // namespace pmix_custom
