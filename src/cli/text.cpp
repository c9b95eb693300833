#include "base/text.h"

#include <algorithm>
#include <bit>

#include "cli/held_nodes.h"
#include "cli/output.h"

namespace pmix_custom::cli {
namespace {

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
    std::vector<size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string text;
    for (const Row& row : rows) {
        for (size_t i = 0; i < row.size(); ++i)
            text += fmt::format("  {:{}}", row[i], i + 1 < row.size() ? widths[i] : 1);
        text += '\n';
    }
    return text;
}

std::string counted(size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string section(const std::string& title, const std::vector<Finding>& findings) {
    std::string text = title + '\n';
    for (const Finding& finding : findings) {
        text += fmt::format("  {:8} {:11} {}\n", to_string(finding.outcome), finding.check, finding.detail);
        if (!finding.remedy.empty()) text += fmt::format("{:23}{}\n", "", finding.remedy);
    }
    return text + '\n';
}

std::string spread(const Benchmark::Samples& samples) {
    if (samples.values.empty()) return "-";
    const auto [lowest, highest] = std::ranges::minmax(samples.values);
    return fmt::format("{:.2f} ({:.2f} to {:.2f})", samples.median(), lowest, highest);
}

std::string rank_states(const StepReport& step) {
    // Only beside a rank that has connected is it news that another has not.
    const bool any_has_connected = std::ranges::any_of(step.tasks, [](const StepReport::Task& task) {
        return task.state == "connected" || task.state == "finalized" || task.state == "died";
    });
    const std::string_view launched = any_has_connected ? "not connected" : "started";
    std::vector<Row> rows;
    for (const std::string_view state : StepReport::task_states) {
        const RankSet ranks = step.ranks_in(state);
        if (ranks.empty()) continue;
        const std::string_view label = state == "launched" ? launched : state == "unknown" ? "no answer" : state;
        rows.push_back({std::string(label), step.describe(ranks)});
    }
    if (step.of_launcher)
        return "Tasks\n" + table(rows) + "  These are daemons of mpirun or Hydra, so the numbers are not MPI ranks.\n";
    return "Ranks\n" + table(rows);
}

std::string holds(const StepReport& step) {
    std::vector<Row> rows;
    for (const Hold& hold : step.holds.all())
        rows.push_back(
            {fmt::format("for {} s or more", hold.seconds), hold.subject(step.layout) + " " + hold.predicate()});
    return rows.empty() ? "" : "Held\n" + table(rows);
}

std::string next_step(const StepReport& step) {
    const auto odd = step.odd_one();
    if (!odd) return {};
    return fmt::format("To attach gdb to {}, which stops it:\n  {}\n",
                       step.of_launcher ? fmt::format("process {}", odd->pid) : step.describe(RankSet::of({odd->rank})),
                       odd->gdb_command);
}

// "3", or "3-12"
std::string span_of(const std::vector<control::ProcessUse>& alike, const auto& figure) {
    const auto [least, most] = std::ranges::minmax(alike, {}, figure);
    return figure(least) == figure(most) ? std::to_string(figure(most))
                                         : fmt::format("{}-{}", figure(least), figure(most));
}

// Ranks that are each bound to CPUs of their own are alike too.
std::string cpus_of(const std::vector<control::ProcessUse>& alike) {
    CpuSet all;
    for (const control::ProcessUse& process : alike) all = all.with(process.cpus);
    const size_t each = alike.front().cpus.size();
    return all.empty() ? "" : (all.size() == each ? "on " : fmt::format("each on {} of ", each)) + describe_cpus(all);
}

std::string processes(const StepReport& step) {
    constexpr size_t most_rows = 12;
    using Process = control::ProcessUse;
    // A rank with over four times the memory of another is not like it, above the first 64 MiB.
    const auto size_class = [](const Process& process) { return std::bit_width(process.memory_kib >> 16U) / 2; };
    std::map<std::tuple<std::string_view, uint32_t, size_t, uint64_t>, std::vector<Process>> kinds;
    for (const StepReport::Task& task : step.tasks) {
        if (const auto& one = task.process)
            kinds[{StepReport::state_name(*one), one->threads, one->cpus.size(), size_class(*one)}].push_back(*one);
    }
    std::vector<Row> rows;
    for (const auto& [kind, alike] : kinds) {
        if (rows.size() == most_rows) break;
        std::vector<Rank> ranks;
        std::ranges::transform(alike, std::back_inserter(ranks), &Process::rank);
        rows.push_back(
            {std::string(std::get<0>(kind)), span_of(alike, [](auto& one) { return one.cpu_percent; }) + "% CPU",
             step.describe(RankSet::of(ranks)), counted(alike.front().threads, "thread"),
             span_of(alike, [](auto& one) { return (one.memory_kib + 512) / 1024; }) + " MiB", cpus_of(alike)});
    }
    std::string text = rows.empty() ? "" : "Processes\n" + table(rows);
    if (kinds.size() > most_rows)
        text += fmt::format("  and {} more kinds; --json has them\n", kinds.size() - most_rows);
    for (const std::string& line : describe_all(step.crowdings, step.layout)) text += "  " + line + '\n';
    return text;
}

std::string stacks(const StepReport& step, bool in_full) {
    return step.stacks ? "Stacks\n" + join(step.stacks->describe(step.layout, in_full), "\n") + '\n' : "";
}

std::string open_waits(const StepReport& step) {
    std::string text = step.waits.empty() ? "Waits\n  none\n" : "Waits\n";
    for (const OpenWait& open : step.waits) {
        text += fmt::format("  {} on {}, open for {:.1f} s; missing: {}\n", name_of(open.wait.activity),
                            open.wait.ranks.describe(), open.wait.waited_ms / 1000.0,
                            open.missing.empty() ? "no rank" : step.describe(open.missing));
    }
    Row stuck;
    for (const StepReport::Node& node : step.nodes) {
        if (node.libpmix_is_stuck) stuck.push_back(node.name);
    }
    if (!stuck.empty())
        text += fmt::format("  libpmix does not answer on {}, so waits there may be missing\n", some_of(stuck));
    return text;
}

std::string links(const StepReport& step, bool all) {
    constexpr size_t most_links = 20;
    std::vector<Row> troubled;
    std::vector<Row> healthy;
    for (const StepReport::Node& node : step.nodes) {
        for (const LinkStatus& link : node.links) {
            using enum LinkStatus::State;
            const bool fine = link.queued_bytes == 0 && (link.state == connected || link.state == left);
            (fine ? healthy : troubled)
                .push_back({node.name, step.nodes[node_of_peer(link.peer)].name, name_of(link.state),
                            std::string(node.transport), std::to_string(link.queued_bytes),
                            std::to_string(link.sent_bytes), std::to_string(link.received_bytes)});
        }
    }
    const size_t total = troubled.size() + healthy.size();
    if (total == 0) return "Links\n  none\n";
    std::vector<Row> rows{{"from", "to", "state", "transport", "queued bytes", "sent", "received"}};
    rows.insert(rows.end(), troubled.begin(), troubled.end());
    rows.insert(rows.end(), healthy.begin(), healthy.end());
    if (all || total <= most_links) return "Links\n" + table(rows);
    rows.resize(1 + most_links);
    return fmt::format("Links\n{}  and {} more; --all shows them\n", table(rows), total - most_links);
}

}  // namespace

std::string as_text(const Checkup& checkup) {
    // Nodes with the same findings share a section.
    std::vector<std::pair<const std::vector<Finding>*, Row>> groups;
    for (const Checkup::Node& node : checkup.nodes) {
        auto group = std::ranges::find_if(groups, [&](const auto& known) { return *known.first == node.findings; });
        if (group == groups.end()) group = groups.insert(group, {&node.findings, {}});
        group->second.push_back(node.name);
    }
    std::string text = section("This host", checkup.site);
    for (const auto& [findings, names] : groups) {
        text += section((names.size() == 1 ? "Node " : "Nodes ") + some_of(names), *findings);
    }
    if (!checkup.step.empty()) text += section("Result", checkup.step);
    const size_t failures = checkup.count(Outcome::failed);
    const size_t warnings = checkup.count(Outcome::warning);
    if (failures + warnings == 0) return text + "Everything works.\n";
    return text + fmt::format("{}, {}.\n", counted(failures, "failure"), counted(warnings, "warning"));
}

std::string as_text(const Benchmark& benchmark) {
    std::vector<Row> rows{{"measure", "pmix_custom"}};
    if (benchmark.stock_type) rows[0].insert(rows[0].end(), {"stock (" + *benchmark.stock_type + ")", "ratio"});
    for (const Benchmark::Measure& measure : benchmark.measures) {
        rows.push_back({measure.name, spread(measure.ours)});
        if (!benchmark.stock_type) continue;
        const auto ratio = measure.ratio();
        rows.back().insert(rows.back().end(), {spread(measure.stock), ratio ? fmt::format("{:.2f}", *ratio) : "-"});
    }
    std::string text =
        fmt::format("{} on {}, {} each. Milliseconds: median (range) of {}.\n\n{}", counted(benchmark.ranks, "rank"),
                    counted(benchmark.nodes, "node"), counted(benchmark.bytes_per_rank, "byte"),
                    counted(benchmark.runs, "run"), table(rows));
    return benchmark.notes.empty() ? text : text + '\n' + join(benchmark.notes, "\n") + '\n';
}

std::string as_text(const JobStatus& status, bool in_full) {
    Row steps;
    for (const StepReport& step : status.steps) {
        const std::string origin = step.parent ? fmt::format(", spawned by rank {} of step {}", step.parent->rank,
                                                             to_string(step.parent->step))
                                               : "";
        steps.push_back(fmt::format("Step {}: {} on {}{}\n", to_string(step.id),
                                    counted(step.tasks.size(), step.of_launcher ? "task" : "rank"),
                                    counted(step.nodes.size(), "node"), origin) +
                        stacks(step, in_full) + rank_states(step) + processes(step) + holds(step) + open_waits(step) +
                        links(step, in_full) + next_step(step));
    }
    return join(steps, "\n");
}

std::string as_text(const std::vector<ListedStep>& steps) {
    std::vector<Row> rows{{"step", "user", "tasks", "time", "nodes", "name"}};
    for (const auto& [id, user, tasks, time, nodes, name] : steps) rows.push_back({id, user, tasks, time, nodes, name});
    return steps.empty() ? "No step is running.\n" : table(rows);
}

}  // namespace pmix_custom::cli
