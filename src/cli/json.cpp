#include <nlohmann/json.hpp>

#include "cli/output.h"

namespace pmix_custom::cli {
namespace {

using Json = nlohmann::ordered_json;

// ASCII only, so that it is as safe on a terminal as the text is.
std::string dump(const Json& json) {
    return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

template <class T>
Json or_null(const std::optional<T>& value) {
    return value ? Json(*value) : Json();
}

Json or_null(std::string_view text) {
    return text.empty() ? Json() : Json(text);
}

Json json_of(const std::vector<Finding>& findings) {
    Json list = Json::array();
    for (const Finding& finding : findings) {
        list.push_back({{"check", finding.check},
                        {"outcome", to_string(finding.outcome)},
                        {"detail", finding.detail},
                        {"remedy", or_null(finding.remedy)}});
    }
    return list;
}

Json json_of(const Benchmark::Samples& samples) {
    if (samples.values.empty()) return {};
    return {{"median_ms", samples.median()}, {"samples_ms", samples.values}};
}

// As [first, last] pairs, which stay short for a fence of a million ranks.
Json json_of(const RankSet& ranks) {
    Json ranges = Json::array();
    for (const RankSet::Range& range : ranks.ranges()) ranges.push_back(Json::array({range.first, range.last}));
    return ranges;
}

Json json_of(const StepReport& step, NodeId id) {
    const StepReport::Node& node = step.nodes[id];
    Json ranks = Json::array();
    for (const Rank rank : step.layout.ranks_on(id)) {
        ranks.push_back({{"rank", rank}, {"state", step.tasks[rank].state}, {"pid", or_null(step.tasks[rank].pid)}});
    }
    Json links = Json::array();
    for (const LinkStatus& link : node.links) {
        links.push_back({{"peer", step.nodes[node_of_peer(link.peer)].name},
                         {"state", name_of(link.state)},
                         {"queued_bytes", link.queued_bytes},
                         {"sent_bytes", link.sent_bytes},
                         {"received_bytes", link.received_bytes}});
    }
    return {{"name", node.name},
            {"state", node.state},
            {"transport", or_null(node.transport)},
            {"ranks", std::move(ranks)},
            {"links", std::move(links)}};
}

Json json_of(const StepReport& step) {
    Json waits = Json::array();
    for (const OpenWait& open : step.waits) {
        waits.push_back({{"activity", name_of(open.wait.activity)},
                         {"waited_ms", open.wait.waited_ms},
                         {"ranks", json_of(open.wait.ranks)},
                         {"missing", json_of(open.missing)}});
    }
    Json nodes = Json::array();
    for (NodeId id = 0; id < step.nodes.size(); ++id) nodes.push_back(json_of(step, id));
    return {{"job", step.id.job},
            {"step", step.id.step},
            {"size", step.tasks.size()},
            {"waits", std::move(waits)},
            {"nodes", std::move(nodes)}};
}

}  // namespace

std::string as_json(const Checkup& checkup) {
    Json nodes = Json::object();
    for (const Checkup::Node& node : checkup.nodes) nodes[node.name] = json_of(node.findings);
    return dump({{"ok", checkup.count(Outcome::failed) == 0},
                 {"host", json_of(checkup.site)},
                 {"nodes", std::move(nodes)},
                 {"result", json_of(checkup.step)}});
}

std::string as_json(const Benchmark& benchmark) {
    Json measures = Json::object();
    for (const Benchmark::Measure& measure : benchmark.measures) {
        measures[measure.name] = {
            {"ours", json_of(measure.ours)}, {"stock", json_of(measure.stock)}, {"ratio", or_null(measure.ratio())}};
    }
    return dump({{"nodes", benchmark.nodes},
                 {"ranks", benchmark.ranks},
                 {"runs", benchmark.runs},
                 {"bytes_per_rank", benchmark.bytes_per_rank},
                 {"stock", or_null(benchmark.stock_type)},
                 {"measures", std::move(measures)},
                 {"notes", benchmark.notes}});
}

std::string as_json(const JobStatus& status) {
    Json steps = Json::array();
    for (const StepReport& step : status.steps) steps.push_back(json_of(step));
    return dump({{"steps", std::move(steps)}, {"errors", status.errors}});
}

std::string as_json(const Error& error) {
    return dump({{"errors", Json::array({error.message})}});
}

}  // namespace pmix_custom::cli
