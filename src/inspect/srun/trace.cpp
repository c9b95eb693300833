#include "inspect/srun/trace.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace pmix_custom {
namespace {

using control::Span;

std::string name_event(std::string_view what, NodeId node, uint64_t row, std::string_view name) {
    return fmt::format(R"({{"ph":"M","name":"{}","pid":{},"tid":{},"args":{{"name":{}}}}})", what, node + 1, row,
                       json_string(name));
}

// The moments at which a node got through each phase of start-up.
enum Phase : uint8_t { launch, agent, rank_connect, work, first_fence, phase_count };
using Moments = std::array<std::optional<int64_t>, phase_count>;

Moments moments_of(const std::vector<Span>& spans) {
    Moments moments;
    for (const Span& span : spans) {
        const int64_t end = span.start_us + span.duration_us;
        if (span.kind == Span::Kind::agent_start) moments = {span.start_us, end};
        if (span.kind == Span::Kind::rank_connect && !moments[first_fence]) moments[rank_connect] = end;
        if (span.kind == Span::Kind::collective && !moments[first_fence]) {
            moments[work] = span.start_us;
            moments[first_fence] = end;
        }
    }
    return moments;
}

}  // namespace

std::string StepTrace::to_json() const {
    std::vector<std::string> events;
    for (const auto& [node, spans] : nodes_) {
        events.push_back(name_event("process_name", node, 0, layout_.name_of(node)));
        events.push_back(name_event("thread_name", node, 0, "agent"));
        for (const Span& span : spans) {
            const bool of_rank = span.kind == Span::Kind::rank_connect;
            const uint64_t row = of_rank ? span.detail + 1 : 0;
            if (of_rank) events.push_back(name_event("thread_name", node, row, fmt::format("rank {}", span.detail)));
            const std::string name = of_rank                               ? fmt::format("rank {} connect", span.detail)
                                     : span.kind == Span::Kind::collective ? name_of(span.activity)
                                                                           : "agent start";
            const std::string args =
                span.kind == Span::Kind::collective ? fmt::format(R"("bytes":{})", span.detail) : "";
            events.push_back(fmt::format(R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{},"dur":{},"args":{{{}}}}})",
                                         json_string(name), node + 1, row, span.start_us - launched_us_,
                                         span.duration_us, args));
        }
    }
    return "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n" + join(events, ",\n") + "\n]}\n";
}

void StepTrace::add(NodeId node, control::Trace trace) {
    nodes_[node] = std::move(trace.spans);
    crowdings_.insert(crowdings_.end(), trace.crowdings.begin(), trace.crowdings.end());
    if (trace.largest_rank < layout_.size()) largest_ = std::max(largest_, {trace.peak_kib, trace.largest_rank});
}

std::vector<std::string> StepTrace::summary() const {
    std::vector<std::string> lines = start_up();
    const auto has_client = [](const auto& node) {
        return std::ranges::count(node.second, Span::Kind::rank_connect, &Span::kind) > 0;
    };
    if (!nodes_.empty() && std::ranges::none_of(nodes_, has_client)) {
        lines.emplace_back(
            "no rank connected. If this is an MPI program, each rank has run alone: check that it gets its PMIX_* and "
            "PMI_* variables.");
    }
    if (const auto [kib, rank] = largest_; kib > 0) {
        lines.push_back(
            fmt::format("the peak of memory was {} MiB a rank, in {}.", (kib + 512) / 1024, layout_.describe(rank)));
    }
    for (std::string& line : describe_all(crowdings_, layout_)) lines.push_back(std::move(line));
    return lines;
}

std::vector<std::string> StepTrace::start_up() const {
    std::array<std::string, phase_count> names = {"Slurm's launch", "agents", "programs until init",
                                                  "programs in init"};
    Moments last;
    std::optional<std::pair<int64_t, NodeId>> slowest;
    for (const auto& [node, spans] : nodes_) {
        const Moments moments = moments_of(spans);
        const auto first = std::ranges::find(spans, Span::Kind::collective, &Span::kind);
        if (first != spans.end()) names[first_fence] = fmt::format("first {}", name_of(first->activity));
        for (size_t phase = 0; phase < phase_count; ++phase) last[phase] = std::max(last[phase], moments[phase]);
        if (const auto ready = std::max({moments[agent], moments[rank_connect], moments[work]})) {
            slowest = std::max(slowest, std::optional(std::pair(*ready, node)));
        }
    }
    if (!slowest) return {"start-up: no node reported."};

    // Each phase ends when the last node is through it.
    std::vector<std::string> phases;
    int64_t reached = launched_us_;
    for (size_t phase = 0; phase < phase_count && last[phase]; ++phase) {
        const int64_t end = std::max(reached, *last[phase]);
        phases.push_back(
            fmt::format("{} {:.1f} ms", names[phase], static_cast<double>(end - std::exchange(reached, end)) / 1000));
    }
    const auto since_launch = [this](int64_t moment) { return static_cast<double>(moment - launched_us_) / 1000; };
    return {fmt::format("start-up of {} ranks on {} nodes took {:.1f} ms: {}.", layout_.size(), layout_.node_count(),
                        since_launch(reached), join(phases, ", ")),
            fmt::format("start-up was slowest on {}, which was ready after {:.1f} ms.",
                        layout_.name_of(slowest->second), since_launch(slowest->first))};
}

}  // namespace pmix_custom
