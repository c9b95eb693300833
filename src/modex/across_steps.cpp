#include "modex/across_steps.h"

namespace pmix_custom::modex {
namespace {

// What the root brings back from its exchange with the other steps.
struct CrossStepResult {
    std::optional<Error> error;
    Bytes data;

    static auto fields(auto& m) { return std::tie(m.error, m.data); }
};

Result<Bytes> result_in(const Bytes& encoded) {
    return wire::decode<CrossStepResult>(encoded).and_then([](const CrossStepResult& told) -> Result<Bytes> {
        if (told.error) return Failure(*told.error);
        return told.data;
    });
}

void exchange_with_others(Node& node, CollectiveId id, const std::map<StepId, RankSet>& everyone, const Bytes& data,
                          Callback<Bytes> done) {
    id.label += wire::encode(everyone).flatten().view();
    service::Exchange exchange{name_of(id.kind) + id.label, {}, {}};
    for (const auto& [step, ranks] : everyone) exchange.steps.push_back(step);

    node.join_collective(id, data, [&node, id, exchange, done = std::move(done)](const Result<Bytes>& ours) mutable {
        if (!ours) return done(ours);
        // The token tells the watchdog that it is not our own ranks who are missing.
        const auto spread = [&node, id, done,
                             token = node.watchdog.watch({id.kind, id.ranks, coordinator_peer})](const Bytes& result) {
            node.join_collective(id, result, [done, token](const auto& heard) { done(heard.and_then(result_in)); });
        };
        const Step& step = node.step;
        if (step.layout.nodes_of(id.ranks).front() != step.self) return spread({});
        exchange.data = *ours;
        node.uplink.ask(exchange, step.settings.timeout + timing::after_watchdog, [spread](const Result<Bytes>& all) {
            spread(wire::encode(all ? CrossStepResult{{}, *all} : CrossStepResult{all.error(), {}}).flatten());
        });
    });
}

}  // namespace

void join_across_steps(Node& node, Library& library, const CrossStepRound& round, Callback<Bytes> done) {
    std::vector<StepId> steps;
    for (const auto& [step, ranks] : round.others) steps.push_back(step);
    library.learn_of(steps, [&node, round, done = std::move(done)](const Result<std::map<StepId, uint32_t>>& sizes) {
        if (!sizes) return done(failure_of(sizes));
        std::map<StepId, RankSet> everyone = round.others;
        for (auto& [step, ranks] : everyone) {
            if (ranks.empty()) ranks = RankSet::all(sizes->at(step));
            if (!ranks.valid_for(sizes->at(step))) return done(fail(Errc::malformed, "no such rank"));
        }
        everyone[node.step.id] = round.id.ranks;
        exchange_with_others(node, round.id, everyone, round.data, done);
    });
}

}  // namespace pmix_custom::modex
