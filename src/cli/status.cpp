#include "cli/status.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "base/wire_text.h"
#include "cli/child.h"
#include "cli/slurm_commands.h"
#include "peer/siblings.h"

namespace pmix_custom::cli {
namespace {

constexpr std::string_view relay_marker = "pmix-custom-status-" PACKAGE_VERSION " ";

struct Answer {
    std::optional<StepStatus> status;
    Error error;

    static auto fields(auto& m) { return std::tie(m.status, m.error); }
};

// By step number. A step without a coordinator on that host has none.
using Answers = std::map<uint32_t, Answer>;

std::string text_of(StepSelection selection) {
    return selection.step ? to_string(StepId{selection.job, *selection.step}) : std::to_string(selection.job);
}

// As srun gives it to Slurm.
std::string short_host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), HOST_NAME_MAX);
    const std::string_view whole = name.data();
    return std::string(whole.substr(0, whole.find('.')));
}

// Works only on the host where the step's srun runs. The error is `not_found`, `refused` for anyone but the step's
// owner and root, or `timed_out` if srun is stopped.
Result<StepStatus> ask_status(StepId step) {
    const auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);

    Result<StepStatus> status = fail("no answer");
    Siblings steps(**loop, Siblings::visitor_of(step.job));
    steps.ask(step, GetStatus{}, 5s, [&](Result<StepStatus> reply) {
        status = std::move(reply);
        (*loop)->stop();
    });
    return (*loop)->run().and_then([&] { return status; });
}

Answers ask_here(StepSelection selection) {
    Answers answers;
    for (const StepId id :
         selection.step ? std::vector{StepId{selection.job, *selection.step}} : Siblings::on_this_host(selection.job)) {
        auto status = ask_status(id);
        if (status) {
            answers[id.step].status = std::move(*status);
        } else if (status.error().code != Errc::not_found) {
            answers[id.step].error = status.error();
        }
    }
    return answers;
}

Result<Answers> ask_on_node(StepSelection selection, const std::string& node) {
    // We may be inside another job, whose variables srun would take as options.
    Environment environment = own_environment();
    std::erase_if(environment, [](const auto& entry) {
        const std::string& name = entry.first;
        return name.starts_with("SRUN_") || (name.starts_with("SLURM_") && !name.starts_with("SLURM_CONF"));
    });
    const auto output = run({"srun", fmt::format("--jobid={}", selection.job), "--overlap", "--mpi=none", "--nodes=1",
                             "--ntasks=1", "--nodelist=" + node, "--immediate=20", "--job-name=pmix-custom",
                             "--chdir=/", TOOL_PATH, "relay-status", text_of(selection)},
                            60s, environment);
    if (!output) return failure_of(output);
    for (const std::string_view line : output->lines) {
        if (line.starts_with(relay_marker)) return wire::from_text<Answers>(line.substr(relay_marker.size()));
    }
    return fail("{}", output->exit_code == 0 ? "it has another release" : output->complaint());
}

Result<Answers> ask_elsewhere(StepSelection selection, const Job& job, const std::string& host) {
    const std::string advice = fmt::format("Run `pmix-custom status {}` there", text_of(selection));
    // Slurm lets only a job's owner start a step in it.
    const auto node = job.owner == getuid() ? node_of_job(job, host) : std::nullopt;
    if (!node) return fail("job {} has an srun on {}. {}", selection.job, host, advice);
    auto answers = ask_on_node(selection, *node);
    if (answers) return answers;
    return fail("can't ask the srun on {} ({}). {}", host, answers.error().message, advice);
}

std::string refusal(uint32_t job) {
    return fmt::format("only the owner of job {} and root may ask about it", job);
}

std::string explain(StepId id, const Error& error) {
    if (error.code == Errc::refused) return refusal(id.job);
    const std::string step = to_string(id);
    if (error.code == Errc::timed_out) return fmt::format("the srun of step {} does not answer. Is it stopped?", step);
    return fmt::format("can't ask the srun of step {}: {}", step, printable(error.message));
}

// Adds the answers of the sruns that Slurm knows of on other hosts.
void ask_other_hosts(StepSelection selection, Answers& answers, std::vector<std::string>& errors) {
    const auto job = find_job(selection.job);
    if (!job) return errors.push_back(job.error().message);
    if (getuid() != 0 && getuid() != job->owner) {
        answers.clear();
        return errors.push_back(refusal(selection.job));
    }
    std::vector<std::string> asked{short_host_name()};
    for (const auto& [step, host] : job->srun_host_of_step) {
        const bool wanted = selection.step.value_or(step) == step && !answers.contains(step);
        if (!wanted || std::ranges::find(asked, host) != asked.end()) continue;
        asked.push_back(host);
        auto more = ask_elsewhere(selection, *job, host);
        if (more) {
            answers.merge(*more);
        } else {
            errors.push_back(more.error().message);
        }
    }
}

}  // namespace

std::optional<StepSelection> StepSelection::parse(std::string_view text) {
    const size_t dot = text.find('.');
    const auto job = parse_number<uint32_t>(text.substr(0, dot));
    if (!job || *job == 0) return std::nullopt;
    if (dot == std::string_view::npos) return StepSelection{*job, std::nullopt};
    const auto step = parse_number<uint32_t>(text.substr(dot + 1));
    return step ? std::optional(StepSelection{*job, step}) : std::nullopt;
}

JobStatus find_status(StepSelection selection) {
    JobStatus found;
    Answers answers = ask_here(selection);
    if (answers.empty() || !selection.step) ask_other_hosts(selection, answers, found.errors);

    for (const auto& [step, answer] : answers) {
        const StepId id{selection.job, step};
        auto report = answer.status ? StepReport::make(id, *answer.status) : Failure(answer.error);
        if (report) {
            found.steps.push_back(std::move(*report));
        } else {
            found.errors.push_back(explain(id, report.error()));
        }
    }
    if (found.steps.empty() && found.errors.empty()) {
        found.errors.push_back(selection.step
                                   ? fmt::format("step {} is not running with --mpi=pmix_custom", text_of(selection))
                                   : fmt::format("job {} has no step running with --mpi=pmix_custom", selection.job));
    }
    return found;
}

void relay_status(StepSelection selection) {
    fmt::print("{}{}\n", relay_marker, wire::to_text(ask_here(selection)));
}

}  // namespace pmix_custom::cli
