#include "cli/status.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "base/wire.h"
#include "cli/child.h"
#include "cli/slurm_commands.h"
#include "linux/process_state.h"
#include "peer/siblings.h"

namespace pmix_custom::cli {
namespace {

constexpr std::string_view relay_marker = "pmix-custom-status ";

// A step without a coordinator on that host has none.
using Answers = std::map<StepId, StatusAnswer>;

std::string text_of(const StepSelection& selection) {
    return selection.step ? fmt::format("{}.{}", selection.job, *selection.step) : selection.job;
}

Duration patience_for(const StepSelection& selection) {
    return 5s + (selection.with_stacks ? timing::picture : 0s);
}

// As srun gives it to Slurm.
std::string short_host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), HOST_NAME_MAX);
    const std::string_view whole = name.data();
    return std::string(whole.substr(0, whole.find('.')));
}

// Works only on the host where the step's srun runs. The error is `not_found`, `refused` for anyone but the step's
// owner and root, or `timed_out`.
Result<StepStatus> ask_status(StepId step, const StepSelection& selection) {
    const auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);

    Result<StepStatus> status = fail("no answer");
    Siblings steps(**loop, Siblings::visitor_of(step.job));
    const auto srun = steps.srun_of(step);
    if (!srun) return failure_of(srun);
    if (process_state::is_stopped(*srun))
        return fail("it is stopped, by Ctrl-Z or a suspension of the job. Resume it first");
    steps.ask(step, GetStatus{selection.with_stacks}, patience_for(selection), [&](Result<StepStatus> reply) {
        status = std::move(reply);
        (*loop)->stop();
    });
    return (*loop)->run().and_then([&] { return status; });
}

// The job must be given by its number.
Answers ask_here(const StepSelection& selection) {
    Answers answers;
    const auto job = parse_number<uint32_t>(selection.job);
    if (!job) return answers;
    for (const StepId id : selection.step ? std::vector{StepId{*job, *selection.step}} : Siblings::on_this_host(*job)) {
        auto status = ask_status(id, selection);
        if (status) {
            answers[id].status = std::move(*status);
        } else if (status.error().code != Errc::not_found) {
            answers[id].error = status.error();
        }
    }
    return answers;
}

Result<Answers> ask_on_node(const StepSelection& selection, const Job& job, const std::string& node) {
    // We may be inside another job, whose variables srun would take as options. And root's are not for the owner.
    Environment environment = own_environment();
    std::erase_if(environment, [&](const auto& entry) {
        const std::string& name = entry.first;
        const bool is_needed = name == "PATH" || name == "LD_LIBRARY_PATH" || name.starts_with("SLURM_CONF");
        return !is_needed && (job.owner != getuid() || name.starts_with("SRUN_") || name.starts_with("SLURM_"));
    });
    // Slurm lets only a job's owner start a step in it.
    const Arguments as_owner{"setpriv", fmt::format("--reuid={}", job.owner), fmt::format("--regid={}", job.group),
                             "--clear-groups"};
    const Arguments srun{"srun",
                         fmt::format("--jobid={}", job.id),
                         "--overlap",
                         "--mpi=none",
                         "--nodes=1",
                         "--ntasks=1",
                         "--nodelist=" + node,
                         "--immediate=20",
                         "--job-name=pmix-custom",
                         "--chdir=/"};
    Arguments relay{TOOL_PATH, "relay-status", text_of(selection)};
    if (selection.with_stacks) relay.emplace_back("--stacks");

    const auto output =
        run((job.owner == getuid() ? srun : as_owner + srun) + relay, 55s + patience_for(selection), environment);
    if (!output) return failure_of(output);
    for (const std::string_view line : output->lines) {
        if (line.starts_with(relay_marker)) return wire::from_text<Answers>(line.substr(relay_marker.size()));
    }
    return fail("{}", output->exit_code == 0 ? "it has a release before 0.4.0" : output->complaint());
}

Result<Answers> ask_elsewhere(const StepSelection& selection, const Job& job, const std::string& host) {
    const std::string advice = fmt::format("Run `pmix-custom status {}` there", text_of(selection));
    const auto node = node_of_job(job, host);
    if (!node) return fail("job {} has an srun on {}. {}", selection.job, host, advice);
    // Slurm would start no step in it.
    if (job.is_suspended)
        return fail("job {} is suspended, and so is its srun on {}. Resume it first", selection.job, host);
    auto answers = ask_on_node(selection, job, *node);
    if (answers) return answers;
    return fail("can't ask the srun on {} ({}). {}", host, answers.error().message, advice);
}

std::string refusal(uint32_t job) {
    return fmt::format("only the owner of job {} and root may ask about it", job);
}

std::string explain(StepId id, const Error& error) {
    if (error.code == Errc::refused) return refusal(id.job);
    const std::string step = to_string(id);
    if (error.code == Errc::timed_out) return fmt::format("the srun of step {} does not answer", step);
    return fmt::format("can't ask the srun of step {}: {}", step, printable(error.message));
}

// Adds the answers of the sruns that Slurm knows of, here or on other hosts.
void ask_all_hosts(StepSelection selection, const Job& job, Answers& answers, std::vector<std::string>& errors) {
    if (std::exchange(selection.job, std::to_string(job.id)) != std::to_string(job.id))
        answers.merge(ask_here(selection));
    std::vector<std::string> asked{short_host_name()};
    for (const auto& [step, host] : job.srun_host_of_step) {
        const bool wanted = selection.step.value_or(step) == step && !answers.contains({job.id, step});
        if (!wanted || std::ranges::find(asked, host) != asked.end()) continue;
        asked.push_back(host);
        auto more = ask_elsewhere(selection, job, host);
        if (more) {
            answers.merge(*more);
        } else {
            errors.push_back(more.error().message);
        }
    }
}

void ask_slurms_way(const StepSelection& selection, Answers& answers, std::vector<std::string>& errors) {
    auto job = find_job(selection.job);
    if (!job) return errors.push_back(job.error().message);
    if (getuid() != 0 && getuid() != job->owner) {
        answers.clear();
        return errors.push_back(refusal(job->id));
    }
    // A step of several components runs under the first one's id.
    const auto leader = job->leader == job->id ? fail("it leads") : find_job(std::to_string(job->leader));
    for (const auto& [step, host] : leader ? leader->srun_host_of_step : std::map<uint32_t, std::string>()) {
        if (selection.step.value_or(step) != step || job->srun_host_of_step.erase(step) == 0) continue;
        ask_all_hosts({selection.job, step, selection.with_stacks}, *leader, answers, errors);
    }
    ask_all_hosts(selection, *job, answers, errors);
    if (answers.empty() && errors.empty() && job->runs_launcher) {
        errors.push_back(
            fmt::format("job {} starts its ranks with mpirun or Hydra, in a step without pmix_custom, so they can't be "
                        "seen. Start the "
                        "program with srun instead",
                        selection.job));
    }
}

}  // namespace

std::optional<StepSelection> StepSelection::parse(std::string_view text) {
    const std::string_view job = text.substr(0, text.find('.'));
    const size_t mark = job.find_first_of("_+");
    if (parse_number<uint32_t>(job.substr(0, mark)).value_or(0) == 0) return std::nullopt;
    if (mark != std::string_view::npos && !parse_number<uint32_t>(job.substr(mark + 1))) return std::nullopt;

    // Such steps run no program of their own with us, so they stand for their job.
    const std::string_view rest = text.substr(job.size());
    if (rest.empty() || rest == ".batch" || rest == ".extern" || rest == ".interactive") {
        return StepSelection{std::string(job), std::nullopt};
    }
    // "123.0+1" is a component of step 0.
    const auto step = parse_number<uint32_t>(rest.substr(1, rest.find('+') - 1));
    return step ? std::optional(StepSelection{std::string(job), step}) : std::nullopt;
}

// The components of a heterogeneous job count as one, under the first.
std::optional<StepSelection> StepSelection::only_job_of(const std::vector<ListedStep>& steps) {
    const auto job_of = [](const ListedStep& one) { return one.id.substr(0, one.id.find_first_of("+.")); };
    if (steps.empty()) return std::nullopt;
    const bool is_one =
        std::ranges::all_of(steps, [&](const ListedStep& one) { return job_of(one) == job_of(steps.front()); });
    return is_one ? parse(job_of(steps.front())) : std::nullopt;
}

JobStatus find_status(const StepSelection& selection) {
    JobStatus found;
    Answers answers = ask_here(selection);
    if (answers.empty() || !selection.step) ask_slurms_way(selection, answers, found.errors);

    for (const auto& [id, answer] : answers) {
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

void relay_status(const StepSelection& selection) {
    fmt::print("{}{}\n", relay_marker, wire::to_text(ask_here(selection)));
}

}  // namespace pmix_custom::cli
