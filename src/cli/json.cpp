#include <nlohmann/json.hpp>

#include "base/text.h"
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

Json json_of(const std::optional<control::ProcessUse>& process) {
    if (!process) return {};
    return {{"pid", process->pid},
            {"state", StepReport::state_name(*process)},
            {"cpu_percent", process->cpu_percent},
            {"cpus", json_of(process->cpus)},
            {"threads", process->threads},
            {"memory_kib", process->memory_kib}};
}

Json json_of(const std::vector<StackFrame>& frames) {
    Json list = Json::array();
    for (const StackFrame& frame : frames) {
        list.push_back({{"function", frame.function}, {"source", or_null(frame.source)}, {"module", frame.module}});
    }
    return list;
}

Json json_of(const std::optional<StackPicture>& picture, bool of_main_threads) {
    if (!picture) return {};
    Json groups = Json::array();
    for (const StackGroup& group : picture->groups()) {
        if (group.is_main_thread != of_main_threads) continue;
        groups.push_back({{"ranks", json_of(group.ranks)},
                          {"note", or_null(group.note)},
                          {"frames", json_of(group.frames)},
                          {"inside", json_of(group.inside)},
                          {"command", or_null(group.command)},
                          {"count", group.count},
                          {"pid", group.pid == 0 ? Json() : Json(group.pid)},
                          {"idle", group.doing == StackGroup::Doing::idle}});
    }
    return groups;
}

Json json_of(const StepReport& step, NodeId id) {
    const StepReport::Node& node = step.nodes[id];
    Json ranks = Json::array();
    for (const Rank rank : step.layout.ranks_on(id)) {
        const auto& [state, pid, process] = step.tasks[rank];
        ranks.push_back({{"rank", rank}, {"state", state}, {"pid", or_null(pid)}, {"process", json_of(process)}});
    }
    Json links = Json::array();
    for (const LinkStatus& link : node.links) {
        links.push_back({{"peer", step.nodes[node_of_peer(link.peer)].name},
                         {"state", name_of(link.state)},
                         {"queued_bytes", link.queued_bytes},
                         {"sent_bytes", link.sent_bytes},
                         {"received_bytes", link.received_bytes}});
    }
    return {{"name", node.name},         {"state", node.state},       {"transport", or_null(node.transport)},
            {"ranks", std::move(ranks)}, {"links", std::move(links)}, {"libpmix_is_stuck", node.libpmix_is_stuck}};
}

Json json_of(const StepReport& step) {
    Json waits = Json::array();
    for (const OpenWait& open : step.waits) {
        waits.push_back({{"activity", name_of(open.wait.activity)},
                         {"waited_ms", open.wait.waited_ms},
                         {"ranks", json_of(open.wait.ranks)},
                         {"missing", json_of(open.missing)}});
    }
    Json crowded = Json::array();
    for (const Crowding& crowding : step.crowdings) {
        crowded.push_back({{"ranks", json_of(crowding.ranks)},
                           {"threads", crowding.threads},
                           {"cpus", json_of(crowding.cpus)},
                           {"idle_cpus", json_of(crowding.idle)}});
    }
    Json held = Json::array();
    for (const Hold& hold : step.holds.all()) {
        held.push_back({{"ranks", json_of(hold.ranks)},
                        {"count", hold.count},
                        {"pid", hold.pid},
                        {"seconds", hold.seconds},
                        {"how", hold.predicate()}});
    }
    const auto odd = step.odd_one();
    Json nodes = Json::array();
    for (NodeId id = 0; id < step.nodes.size(); ++id) nodes.push_back(json_of(step, id));
    return {{"job", step.id.job},
            {"step", step.id.step},
            {"size", step.tasks.size()},
            {"waits", std::move(waits)},
            {"nodes", std::move(nodes)},
            {"parent", step.parent ? Json{{"step", step.parent->step.step}, {"rank", step.parent->rank}} : Json()},
            {"stacks", json_of(step.stacks, true)},
            {"other_threads", json_of(step.stacks, false)},
            {"crowded", std::move(crowded)},
            {"held", std::move(held)},
            {"odd", odd ? Json{{"rank", odd->rank}, {"pid", odd->pid}, {"gdb", odd->gdb_command}} : Json()},
            {"under_launcher", step.of_launcher}};
}

Json json_of(const std::vector<StepReport>& steps) {
    Json list = Json::array();
    for (const StepReport& step : steps) list.push_back(json_of(step));
    return list;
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
    return dump({{"steps", json_of(status.steps)}, {"errors", status.errors}});
}

std::string as_json(const std::vector<ListedStep>& steps, const JobStatus& of_only_job) {
    Json list = Json::array();
    for (const auto& [id, user, tasks, time, nodes, name] : steps) {
        list.push_back({{"id", id},
                        {"user", user},
                        {"tasks", parse_number<uint32_t>(tasks).value_or(0)},
                        {"time", time},
                        {"nodes", nodes},
                        {"name", name}});
    }
    return dump({{"running", std::move(list)}, {"steps", json_of(of_only_job.steps)}, {"errors", of_only_job.errors}});
}

std::string as_json(const Error& error) {
    return dump({{"errors", Json::array({error.message})}});
}

}  // namespace pmix_custom::cli
