#include "coordinator/steps/cross_step_collectives.h"

namespace pmix_custom {

CrossStepCollectives::CrossStepCollectives(Coordinator& coordinator, Siblings& siblings)
    : self_(coordinator.plan().step), siblings_(siblings) {
    coordinator.agents().serve<service::Exchange>(
        [this](NodeId, const auto& request, auto reply) { take_part(request, std::move(reply)); });
    siblings.messenger().on<service::Exchange>([this](PeerId step, const service::Exchange& arrival) {
        exchanges_[arrival.key].arrivals[step].push_back(arrival.data);
        advance(arrival.key);
    });
    siblings.messenger().on_gone([this](PeerId, const Error&) {
        std::vector<std::string> keys;
        for (const auto& [key, exchange] : exchanges_) keys.push_back(key);
        for (const std::string& key : keys) advance(key);
    });
}

void CrossStepCollectives::take_part(const service::Exchange& request, Callback<Bytes> reply) {
    for (const StepId step : request.steps) {
        if (step == self_) continue;
        const auto reached = siblings_.reach(step);
        if (!reached && reached.error().code != Errc::left) {
            return reply(fail(Errc::not_found, "step {}: {}", to_string(step), reached.error().message));
        }
        siblings_.messenger().tell(peer_for_step(step), request);
    }
    PendingExchange& exchange = exchanges_[request.key];
    exchange.arrivals[peer_for_step(self_)].push_back(request.data);
    exchange.waiting.push_back({request.steps, std::move(reply)});
    advance(request.key);
}

void CrossStepCollectives::advance(const std::string& key) {
    PendingExchange& exchange = exchanges_.at(key);
    while (!exchange.waiting.empty()) {
        const Waiting& front = exchange.waiting.front();
        std::optional<StepId> ended;
        bool complete = true;
        for (const StepId step : front.steps) {
            if (exchange.arrivals.contains(peer_for_step(step))) continue;
            complete = false;
            if (siblings_.messenger().end_of(peer_for_step(step))) ended = step;
        }
        if (!complete && !ended) return;

        Rope all;
        for (const StepId step : front.steps) {
            const auto arrivals = exchange.arrivals.find(peer_for_step(step));
            if (arrivals == exchange.arrivals.end()) continue;
            all.append(arrivals->second.front());
            arrivals->second.pop_front();
            if (arrivals->second.empty()) exchange.arrivals.erase(arrivals);
        }
        front.reply(ended ? fail(Errc::closed, "step {} has ended", to_string(*ended)) : Result<Bytes>(all.flatten()));
        exchange.waiting.pop_front();
    }
    if (exchange.arrivals.empty()) exchanges_.erase(key);
}

}  // namespace pmix_custom
