#include "coordinator/meetings.h"

namespace pmix_custom {

Meetings::Meetings(Coordinator& coordinator, Siblings& siblings) : self_(coordinator.plan().step), siblings_(siblings) {
    coordinator.agents().serve<service::Meet>(
        [this](NodeId, const auto& request, auto reply) { meet(request, std::move(reply)); });
    siblings.messenger().on<service::Meet>([this](NodeId step, const service::Meet& arrival) {
        series_[arrival.key].arrivals[step].push_back(arrival.data);
        advance(arrival.key);
    });
    siblings.messenger().on_gone([this](NodeId, const Error&) {
        std::vector<std::string> keys;
        for (const auto& [key, series] : series_) keys.push_back(key);
        for (const std::string& key : keys) advance(key);
    });
}

void Meetings::meet(const service::Meet& request, Callback<Bytes> reply) {
    for (const StepId step : request.steps) {
        if (step == self_) continue;
        const auto reached = siblings_.reach(step);
        if (!reached && reached.error().code != Errc::left) {
            return reply(fail(Errc::not_found, "step {}: {}", to_string(step), reached.error().message));
        }
        siblings_.messenger().tell(step.step, request);
    }
    Series& series = series_[request.key];
    series.arrivals[self_.step].push_back(request.data);
    series.waiting.push_back({request.steps, std::move(reply)});
    advance(request.key);
}

void Meetings::advance(const std::string& key) {
    Series& series = series_.at(key);
    while (!series.waiting.empty()) {
        const Waiting& front = series.waiting.front();
        std::optional<StepId> ended;
        bool complete = true;
        for (const StepId step : front.steps) {
            if (series.arrivals.contains(step.step)) continue;
            complete = false;
            if (siblings_.messenger().fate_of(step.step)) ended = step;
        }
        if (!complete && !ended) return;

        Rope all;
        for (const StepId step : front.steps) {
            const auto arrivals = series.arrivals.find(step.step);
            if (arrivals == series.arrivals.end()) continue;
            all.append(arrivals->second.front());
            arrivals->second.pop_front();
            if (arrivals->second.empty()) series.arrivals.erase(arrivals);
        }
        front.reply(ended ? fail(Errc::closed, "step {} has ended", to_string(*ended)) : Result<Bytes>(all.flatten()));
        series.waiting.pop_front();
    }
    if (series.arrivals.empty()) series_.erase(key);
}

}  // namespace pmix_custom
