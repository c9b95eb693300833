#include "coordinator/steps/request_routing.h"

#include <algorithm>

#include "protocol/services.h"
#include "protocol/timing.h"

namespace pmix_custom {
namespace {

// For a request about one step: ours is answered by `answer`, whoever asks, and another's goes to its coordinator.
template <class Request, class Answer>
void serve_by_step(Coordinator& coordinator, Siblings& siblings, StepId (*subject)(const Request&), Answer answer) {
    using Reply = Callback<typename Request::Reply>;
    coordinator.agents().serve<Request>([&, subject, answer](NodeId, const Request& request, Reply reply) {
        if (subject(request) == coordinator.plan().step) return answer(request, std::move(reply));
        siblings.ask(subject(request), request, no_deadline, [reply = std::move(reply)](auto result) {
            // The other step's end is no failure of this step.
            if (!result) result.error().code = Errc::not_found;
            reply(std::move(result));
        });
    });
    siblings.messenger().serve<Request>(
        [answer](PeerId, const Request& request, Reply reply) { answer(request, std::move(reply)); });
}

void route_questions(Coordinator& coordinator, Siblings& siblings) {
    const Layout& layout = coordinator.plan().layout;
    AgentLinks& agents = coordinator.agents();
    serve_by_step<service::DescribeStep>(
        coordinator, siblings, [](const auto& request) { return request.step; },
        [&](const auto&, const Callback<Bytes>& reply) { reply(layout.encode()); });
    serve_by_step<service::GetNeighbours>(
        coordinator, siblings, [](const auto& request) { return request.step; },
        [&](const service::GetNeighbours& request, Callback<service::GetNeighbours::Reply> reply) {
            if (request.node >= layout.node_count()) return reply(fail(Errc::not_found, "no such node"));
            agents.ask(request.node, request, no_deadline, std::move(reply));
        });
    serve_by_step<service::Fetch>(
        coordinator, siblings, [](const auto& request) { return request.process.step; },
        [&](const service::Fetch& request, Callback<Bytes> reply) {
            if (request.process.rank >= layout.size()) return reply(fail(Errc::not_found, "no such rank"));
            agents.ask(layout.node_of(request.process.rank), request, no_deadline, std::move(reply));
        });
    serve_by_step<service::ListProcesses>(
        coordinator, siblings, [](const auto& request) { return request.step; },
        [&](const auto&, Callback<service::ListProcesses::Reply> reply) {
            agents.inspect([&, reply = std::move(reply)](const AgentLinks::Statuses& statuses) {
                service::ListProcesses::Reply list{layout.encode(), {}};
                for (Rank rank = 0; rank < layout.size(); ++rank) list.ranks.push_back(coordinator.state().rank(rank));
                for (const auto& [node, status] : statuses) {
                    for (const RankState& state : status.ranks) {
                        if (state.rank < layout.size()) list.ranks[state.rank] = state;
                    }
                }
                reply(std::move(list));
            });
        });
}

void route_events(Coordinator& coordinator, Siblings& siblings) {
    AgentLinks& agents = coordinator.agents();
    agents.on<service::Event>([&](NodeId origin, const service::Event& event) {
        for (NodeId node = 0; node < coordinator.plan().layout.node_count(); ++node) {
            if (node != origin) agents.tell(node, event);
        }
        if (event.scope != service::Scope::job) return;
        siblings.list([&siblings, event](const std::vector<StepId>& steps) {
            for (const StepId step : steps) siblings.messenger().tell(peer_for_step(step), event);
        });
    });
    siblings.messenger().on<service::Event>([&](PeerId, const service::Event& event) { agents.tell_all(event); });
}

}  // namespace

void TimeLeft::ask(Handler done) {
    if (heard_at_ && clock_.now() - *heard_at_ < timing::look_at_limit) return done(now());
    askers_.push_back(std::move(done));
    if (askers_.size() > 1) return;
    srun_.seconds_left([this](std::optional<uint32_t> seconds) {
        heard_ = seconds;
        heard_at_ = clock_.now();
        for (const Handler& asker : std::exchange(askers_, {})) asker(seconds);
    });
}

std::optional<uint32_t> TimeLeft::now() const {
    if (!heard_ || !heard_at_) return std::nullopt;
    return *heard_ - std::min(*heard_, static_cast<uint32_t>(whole_seconds(clock_.now() - *heard_at_)));
}

void route_requests(Coordinator& coordinator, Siblings& siblings, Srun& srun, TimeLeft& time_left) {
    route_questions(coordinator, siblings);
    route_events(coordinator, siblings);

    AgentLinks& agents = coordinator.agents();
    const Layout& layout = coordinator.plan().layout;
    agents.on<service::Signal>([&](NodeId, const service::Signal& signal) {
        if (!signal.ranks.valid_for(layout.size())) return;
        for (const NodeId node : layout.nodes_of(signal.ranks)) agents.tell(node, signal);
    });
    agents.serve<service::Say>([&](NodeId, const service::Say& say, const Callback<Empty>& reply) {
        srun.pass_on_output(say.text, say.is_error, [reply] { reply(Empty{}); });
    });
    agents.serve<service::Survey>(
        [&](NodeId, const service::Survey& survey, const Callback<service::Survey::Reply>& reply) {
            siblings.list([&, survey, reply](const std::vector<StepId>& others) {
                std::vector<StepId> steps{coordinator.plan().step};
                steps.insert(steps.end(), others.begin(), others.end());
                const auto answer = [steps, reply](std::optional<uint32_t> left) {
                    reply(service::Survey::Reply{steps, left});
                };
                if (!survey.wants_time) return answer(std::nullopt);
                time_left.ask(answer);
            });
        });
}

}  // namespace pmix_custom
