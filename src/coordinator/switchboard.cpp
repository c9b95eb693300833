#include "coordinator/switchboard.h"

#include "peer/services.h"

namespace pmix_custom {
namespace {

// The asker's own deadline is the one that counts. Ours ends with the link.
constexpr Duration as_long_as_it_takes = std::chrono::hours(24 * 365);

// For a request about one step: ours is answered by `answer`, whoever asks, and another's goes to its coordinator.
template <class Request, class Answer>
void serve_by_step(Coordinator& coordinator, Siblings& siblings, StepId (*subject)(const Request&), Answer answer) {
    using Reply = Callback<typename Request::Reply>;
    coordinator.agents().serve<Request>([&, subject, answer](NodeId, const Request& request, Reply reply) {
        if (subject(request) == coordinator.plan().step) return answer(request, std::move(reply));
        siblings.ask(subject(request), request, as_long_as_it_takes, [reply = std::move(reply)](auto result) {
            // Our own step is not at fault, whatever became of that one.
            if (!result) result.error().code = Errc::not_found;
            reply(std::move(result));
        });
    });
    siblings.messenger().serve<Request>(
        [answer](NodeId, const Request& request, Reply reply) { answer(request, std::move(reply)); });
}

void connect_questions(Coordinator& coordinator, Siblings& siblings) {
    const Layout& layout = coordinator.plan().layout;
    Agents& agents = coordinator.agents();
    serve_by_step<service::DescribeStep>(
        coordinator, siblings, [](const auto& request) { return request.step; },
        [&](const auto&, const Callback<Bytes>& reply) { reply(layout.encode()); });
    serve_by_step<service::Fetch>(
        coordinator, siblings, [](const auto& request) { return request.process.step; },
        [&](const service::Fetch& request, Callback<Bytes> reply) {
            if (request.process.rank >= layout.size()) return reply(fail(Errc::not_found, "no such rank"));
            agents.ask(layout.node_of(request.process.rank), request, as_long_as_it_takes, std::move(reply));
        });
    serve_by_step<service::ListProcesses>(
        coordinator, siblings, [](const auto& request) { return request.step; },
        [&](const auto&, Callback<service::ListProcesses::Reply> reply) {
            agents.inspect([&, reply = std::move(reply)](const Agents::Statuses& statuses) {
                service::ListProcesses::Reply list{layout.encode(), {}};
                for (Rank rank = 0; rank < layout.size(); ++rank) list.ranks.push_back(coordinator.roll().rank(rank));
                for (const auto& [node, status] : statuses) {
                    for (const control::RankState& state : status.ranks) {
                        if (state.rank < layout.size()) list.ranks[state.rank] = state;
                    }
                }
                reply(std::move(list));
            });
        });
}

void connect_events(Coordinator& coordinator, Siblings& siblings) {
    Agents& agents = coordinator.agents();
    agents.on<service::Event>([&](NodeId origin, const service::Event& event) {
        for (NodeId node = 0; node < coordinator.plan().layout.node_count(); ++node) {
            if (node != origin) agents.tell(node, event);
        }
        if (event.scope != service::Scope::job) return;
        for (const StepId step : siblings.all()) siblings.messenger().tell(step.step, event);
    });
    siblings.messenger().on<service::Event>([&](NodeId, const service::Event& event) { agents.tell_all(event); });
}

}  // namespace

void connect_switchboard(Coordinator& coordinator, Siblings& siblings, Srun& srun) {
    connect_questions(coordinator, siblings);
    connect_events(coordinator, siblings);

    Agents& agents = coordinator.agents();
    const Layout& layout = coordinator.plan().layout;
    agents.on<service::Signal>([&](NodeId, const service::Signal& signal) {
        if (!signal.ranks.valid_for(layout.size())) return;
        for (const NodeId node : layout.nodes_of(signal.ranks)) agents.tell(node, signal);
    });
    agents.serve<service::Say>([&](NodeId, const service::Say& say, const Callback<Empty>& reply) {
        srun.pass_on_output(say.text, say.is_error);
        reply(Empty{});
    });
    agents.serve<service::Survey>([&](NodeId, const service::Survey& survey, const auto& reply) {
        service::Survey::Reply job{siblings.all(), survey.wants_time ? srun.seconds_left() : std::nullopt};
        job.steps.insert(job.steps.begin(), coordinator.plan().step);
        reply(std::move(job));
    });
}

}  // namespace pmix_custom
