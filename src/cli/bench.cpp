#include "cli/bench.h"

#include <algorithm>

#include "base/text.h"
#include "cli/held_nodes.h"
#include "cli/installation.h"
#include "cli/slurm_commands.h"
#include "job/environment.h"

namespace pmix_custom::cli {
namespace {

constexpr const char* fences = "21";

// NVSHMEM makes about 25. Under stock, each takes as long as all_peers or longer, so a large step makes fewer.
uint32_t rounds_for(uint32_t ranks) {
    return std::clamp(1600 / ranks, 2U, 25U);
}

// Milliseconds by measure, in the order in which they happen.
using Timings = std::vector<std::pair<std::string, double>>;

class Stopwatch {
public:
    Stopwatch(const HeldNodes& held, const BenchOptions& options) : held_(held), options_(options) {}

    Result<Timings> measure(const std::string& mpi_type) const {
        const auto bare = time_launch("none");
        const auto launch = bare ? time_launch(mpi_type) : bare;
        if (!launch) return failure_of(launch);
        const auto output =
            step(mpi_type, {CLIENT_DIRECTORY "/pmix-custom-wireup", std::to_string(options_.bytes_per_rank), fences,
                            std::to_string(rounds_for(held_.ranks()))});
        if (!output) return failure_of(output);

        Timings timings{{"launch", *launch - *bare}};
        const std::string size = fmt::format("ranks={} ", held_.ranks());
        for (const std::string_view line : output->lines) {
            const size_t start = line.find(size);
            if (start == std::string_view::npos) continue;
            for (const std::string_view pair : split(line.substr(start + size.size()), " ")) {
                const auto parts = split(pair, "=");
                const auto microseconds = parts.size() == 2 ? parse_number<uint64_t>(parts[1]) : std::nullopt;
                if (microseconds)
                    timings.emplace_back(printable(parts[0], 40), static_cast<double>(*microseconds) / 1000);
            }
            return timings;
        }
        return fail("with --mpi={}, the {} tasks did not form one job", mpi_type, held_.ranks());
    }

private:
    Result<Output> step(const std::string& mpi_type, const Arguments& program) const {
        auto output = run(held_.srun(mpi_type) + program, std::chrono::seconds(options_.timeout_seconds));
        if (output && output->exit_code == 0) return output;
        return fail("a step with --mpi={} failed: {}", mpi_type, output ? output->complaint() : output.error().message);
    }

    Result<double> time_launch(const std::string& mpi_type) const {
        const TimePoint start = from_now(0s);
        return step(mpi_type, {"true"}).map([&](const Output&) { return milliseconds(from_now(0s) - start); });
    }

    const HeldNodes& held_;
    const BenchOptions& options_;
};

// "pmix" is a link that some packages leave out, and that a site may have given to us.
std::optional<std::string> find_stock(const std::vector<std::string>& types, const std::string& plugin_path) {
    if (std::ranges::find(types, "pmix") != types.end() && !we_answer_to_pmix(plugin_path)) return "pmix";
    const auto found = std::ranges::find_if(types, [](const std::string& type) { return type.starts_with("pmix_v"); });
    return found == types.end() ? std::nullopt : std::optional(*found);
}

void add_samples(Benchmark& benchmark, const Timings& timings, Benchmark::Samples Benchmark::Measure::*side) {
    for (const auto& [name, value] : timings) {
        auto measure = std::ranges::find(benchmark.measures, name, &Benchmark::Measure::name);
        if (measure == benchmark.measures.end()) measure = benchmark.measures.insert(measure, {name});
        ((*measure).*side).values.push_back(value);
    }
}

// Stock fails or hangs now and then, and that must not cost the user the whole benchmark.
Timings measure_stock(const Stopwatch& stopwatch, Benchmark& benchmark) {
    if (!benchmark.stock_type) return {};
    const auto first = stopwatch.measure(*benchmark.stock_type);
    if (first) return *first;
    if (const auto second = stopwatch.measure(*benchmark.stock_type)) {
        benchmark.notes.push_back("A run was repeated, because " + first.error().message);
        return *second;
    }
    benchmark.notes.push_back("There is no comparison, because " + first.error().message);
    benchmark.stock_type.reset();
    for (Benchmark::Measure& measure : benchmark.measures) measure.stock = {};
    return {};
}

// Run 0 only fills caches.
Result<> take_turns(const Stopwatch& stopwatch, uint32_t run, Benchmark& benchmark) {
    for (const bool is_ours : {run % 2 == 0, run % 2 != 0}) {
        const auto timings = is_ours ? stopwatch.measure("pmix_custom") : measure_stock(stopwatch, benchmark);
        if (!timings) return failure_of(timings);
        if (run > 0) add_samples(benchmark, *timings, is_ours ? &Benchmark::Measure::ours : &Benchmark::Measure::stock);
    }
    return {};
}

void add_caveats(const KeyValues& config, Benchmark& benchmark) {
    const uint32_t tree_width = parse_number<uint32_t>(value_of(config, "TreeWidth")).value_or(0);
    if (benchmark.nodes == 1) {
        benchmark.notes.emplace_back("On one node, nothing crosses the network.");
    } else if (benchmark.stock_type && tree_width > benchmark.nodes) {
        benchmark.notes.push_back(fmt::format(
            "Slurm's TreeWidth ({}) exceeds the node count, so stock's fence without data waits for no other node.",
            tree_width));
        benchmark.notes.emplace_back("So first_fence and barrier have no ratio, and stock's wait falls to dmodex.");
        for (Benchmark::Measure& measure : benchmark.measures) {
            measure.comparable = measure.name != "first_fence" && measure.name != "barrier";
        }
    }
}

}  // namespace

double Benchmark::Samples::median() const {
    std::vector<double> sorted = values;
    std::ranges::sort(sorted);
    return sorted.empty() ? 0 : (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

std::optional<double> Benchmark::Measure::ratio() const {
    if (!comparable || stock.median() <= 0 || ours.median() < 0) return std::nullopt;
    return ours.median() / stock.median();
}

Result<Benchmark> run_bench(const BenchOptions& options) {
    const auto config = slurm_config();
    const auto types = config ? mpi_types() : failure_of(config);
    if (!types) return failure_of(types);
    const std::string plugin_path = value_of(*config, "PluginDir");
    const bool sized = sets_size(options.srun) || own_environment().contains("SLURM_JOB_ID");
    const auto held = HeldNodes::hold((sized ? Arguments{} : Arguments{"--nodes=1-2"}) + options.srun, plugin_path,
                                      std::chrono::seconds(options.timeout_seconds));
    if (!held) return failure_of(held);

    Benchmark benchmark{(*held)->names().size(),
                        (*held)->ranks(),
                        options.runs,
                        options.bytes_per_rank,
                        find_stock(*types, plugin_path),
                        {},
                        {}};
    if (!benchmark.stock_type) {
        benchmark.notes.emplace_back("Slurm's own PMIx plugin is not installed, so there is no comparison.");
    }
    const Stopwatch stopwatch(**held, options);
    fmt::print(stderr, "pmix-custom: warming up\n");
    Result<> outcome = take_turns(stopwatch, 0, benchmark);
    for (uint32_t run = 1; outcome && run <= options.runs; ++run) {
        fmt::print(stderr, "pmix-custom: run {} of {}\n", run, options.runs);
        outcome = take_turns(stopwatch, run, benchmark);
    }
    if (!outcome) return failure_of(outcome);
    add_caveats(*config, benchmark);
    return benchmark;
}

}  // namespace pmix_custom::cli
