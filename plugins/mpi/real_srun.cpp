#include "real_srun.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <ctime>
#include <span>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "job/environment.h"
#include "slurm_support.h"

namespace pmix_custom {
namespace {

// What slurmctld says of a step's own time limit. slurmctld walks all its jobs for the answer, so we seldom ask.
struct StepLimit {
    bool has_struck = false;
    long seconds_left = LONG_MAX;
};

StepLimit limit_of(slurm_step_id_t step) {
    StepLimit limit;
    job_step_info_response_msg_t* answer = nullptr;
    if (slurm::get_step(step, &answer) != SLURM_SUCCESS) return limit;
    for (const job_step_info_t& found : std::span(answer->job_steps, answer->job_step_count)) {
        limit.has_struck = (found.state & JOB_STATE_BASE) == JOB_TIMEOUT;
        if (found.time_limit < NO_VAL) limit.seconds_left = std::max(60L * found.time_limit - found.run_time, 0L);
    }
    slurm_free_job_step_info_response_msg(answer);
    return limit;
}

using JobRecords = std::unique_ptr<job_info_msg_t, void (*)(job_info_msg_t*)>;

// One cheap RPC: without SHOW_LOCAL, libslurm first asks about the federation, and then each of its clusters.
// The first job of an array, or of a heterogeneous job, answers with a record for each member.
JobRecords load_job(uint32_t id) {
    job_info_msg_t* answer = nullptr;
    const bool loaded = (slurm_load_job)(&answer, slurm::job_argument(id), SHOW_ALL | SHOW_LOCAL) == SLURM_SUCCESS;
    return {loaded ? answer : nullptr, slurm_free_job_info_msg};
}

// The end of a suspended job is moved only when it resumes.
long seconds_left_of(const job_info_t& job, time_t now) {
    const bool is_suspended = (job.job_state & JOB_STATE_BASE) == JOB_SUSPENDED;
    return std::max<long>(job.end_time - (is_suspended ? job.suspend_time : now), 0);
}

// slurmctld records a job's end before it has the tasks signalled, and a preemption when its grace time begins.
SlurmState state_of(const job_info_t& job, time_t now) {
    const uint32_t state = job.job_state & JOB_STATE_BASE;
    if ((state != JOB_RUNNING && state != JOB_SUSPENDED) || (job.job_state & JOB_COMPLETING) != 0)
        return SlurmState::ending;
    if (job.preempt_time != 0) return SlurmState::preempting;
    const bool lately = now - job.suspend_time <= slurm::slurm_conf.kill_wait;
    return state == JOB_SUSPENDED || lately ? SlurmState::suspended : SlurmState::running;
}

// The components of a heterogeneous job end together, so the first speaks for all. `timed_step` is given if the step's
// own limit may have struck.
SlurmAnswer state_of_step(uint32_t id, std::optional<slurm_step_id_t> timed_step) {
    const JobRecords records = load_job(id);
    // A job that slurmctld has forgotten ended long ago.
    if (!records) return {errno == ESLURM_INVALID_JOB_ID ? SlurmState::ending : SlurmState::unknown};
    SlurmAnswer answer;
    for (const job_info_t& job : std::span(records->job_array, records->record_count)) {
        if (slurm::id_of(job) == id) answer.state = state_of(job, records->last_update);
        if (job.nodes == nullptr || (slurm::id_of(job) != id && job.het_job_id != id)) continue;
        for (std::string& node : slurm::expand_hostlist(job.nodes)) answer.nodes.insert(std::move(node));
    }
    if (answer.state != SlurmState::ending && timed_step && limit_of(*timed_step).has_struck)
        answer.state = SlurmState::ending;
    return answer;
}

std::optional<uint32_t> seconds_left_of_step(uint32_t id, std::optional<slurm_step_id_t> timed_step) {
    const JobRecords records = load_job(id);
    if (!records) return std::nullopt;
    const std::span jobs(records->job_array, records->record_count);
    const auto job = std::ranges::find(jobs, id, slurm::id_of);
    if (job == jobs.end()) return std::nullopt;
    const long of_job = seconds_left_of(*job, records->last_update);
    const long of_step = timed_step ? limit_of(*timed_step).seconds_left : LONG_MAX;
    return static_cast<uint32_t>(std::min({of_job, of_step, long{UINT32_MAX}}));
}

Result<Allocation> allocation_of(uint32_t id) {
    resource_allocation_response_msg_t* job = nullptr;
    if ((slurm_allocation_lookup)(slurm::job_argument(id), &job) != SLURM_SUCCESS) {
        return fail("Slurm does not say what the job has: {}", slurm_strerror(errno));
    }
    const std::unique_ptr<resource_allocation_response_msg_t, void (*)(resource_allocation_response_msg_t*)> owner(
        job, slurm_free_resource_allocation_response_msg);
    const std::vector<std::string> names = slurm::expand_hostlist(job->node_list == nullptr ? "" : job->node_list);
    Allocation allocation;
    for (uint32_t group = 0; group < job->num_cpu_groups; ++group) {
        for (uint32_t i = 0; i < job->cpu_count_reps[group] && allocation.hosts.size() < names.size(); ++i) {
            allocation.hosts.push_back({names[allocation.hosts.size()], job->cpus_per_node[group]});
        }
    }
    return allocation;
}

// As srun itself would: with the last component's command as its arguments.
void run_epilog(std::vector<std::string> arguments) {
    const char* sites = slurm::slurm_conf.srun_epilog;
    const std::string script = slurm::srun_option("epilog").value_or(sites == nullptr ? "" : sites);
    if (script.empty() || equal_ignoring_case(script, "none")) return;
    arguments.insert(arguments.begin(), script);
    Environment environment = environment_of(environ);
    environment["SLURM_SCRIPT_CONTEXT"] = "epilog_srun";
    auto epilog =
        start_process({script, arguments, entries_of(environment), {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}});
    if (!epilog) return slurm::tell_user("can't run srun's epilog: " + printable(epilog.error().message) + ".");
    epilog->wait();
}

}  // namespace

EndingRules ending_rules(uint32_t ranks, bool spawned) {
    return {slurm::slurm_conf.kill_wait,
            slurm::srun_option("no-kill") == "set" || slurm::srun_option("kill-on-bad-exit") == "0",
            !spawned && (ranks == 1 || slurm::srun_was_given("pty")), slurm::srun_was_given("wait-for-children")};
}

// Slurm does not show a plugin srun's code, takes the plugin's 0 to mean no opinion, and exits with 1 after any memory
// kill. glibc lets an exit handler call exit() again, and goes on with the other handlers.
void enforce_at_exit(ExitCode exit) {
    static ExitCode wanted;
    if (!exit.must_fail && !exit.is_binding) return;
    wanted = exit;
    on_exit(
        [](int code, void*) {
            if (wanted.is_binding && code != wanted.code) std::exit(wanted.code);
            if (wanted.must_fail && code == 0) std::exit(1);
        },
        nullptr);
}

void signal_components(const std::vector<slurm_step_id_t>& components, int signal) {
    for (const slurm_step_id_t& component : components) slurm::kill_step(component, static_cast<uint16_t>(signal));
}

// srun's own fatal errors exit in the same way, from any thread. srun's exit handler restores the terminal, and its
// shepherd process releases an allocation that srun made.
void end_srun(const std::vector<std::string>& command, int exit_code) {
    run_epilog(command);
    std::exit(exit_code);
}

RealSrun::RealSrun(EventLoop& loop, StepId id, std::vector<std::string> command, Components components)
    : id_(id), command_(std::move(command)), components_(std::move(components)), output_(loop), slurm_(loop) {
    // The step began a little before this object.
    constexpr Duration margin = 20s;
    const int minutes = slurm::slurm_time_str2mins(slurm::srun_option("time").value_or("0").c_str());
    if (minutes > 0) earliest_end_ = from_now(std::chrono::minutes(minutes) - margin);
}

void RealSrun::print(const std::string& message) {
    output_.run([message] { slurm::tell_user(message); });
}

void RealSrun::pass_on_output(const std::string& text, bool is_error, Action done) {
    const auto write = [text, is_error] {
        const Fd stream(fcntl(is_error ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
        static_cast<void>(write_all(stream, text.ends_with('\n') ? text : text + '\n'));
    };
    output_.run(write, std::move(done));
}

template <class Question, class Done>
void RealSrun::ask_slurm(Question question, Done done) {
    const auto answer = std::make_shared<std::invoke_result_t<Question>>();
    slurm_.run([question, answer] { *answer = question(); },
               [answer, done = std::move(done)] { done(std::move(*answer)); });
}

void RealSrun::seconds_left(std::function<void(std::optional<uint32_t>)> done) {
    const auto timed_step = earliest_end_ ? std::optional(components_().front()) : std::nullopt;
    ask_slurm(std::bind_front(seconds_left_of_step, id_.job, timed_step), std::move(done));
}

void RealSrun::allocation(Callback<Allocation> done) {
    ask_slurm(std::bind_front(allocation_of, id_.job), std::move(done));
}

void RealSrun::state(std::function<void(SlurmAnswer)> done) {
    const bool may_have_struck = earliest_end_ && from_now(0s) >= *earliest_end_;
    const auto timed_step = may_have_struck ? std::optional(components_().front()) : std::nullopt;
    ask_slurm(std::bind_front(state_of_step, id_.job, timed_step), std::move(done));
}

void RealSrun::signal_step(int signal) {
    slurm_.run(std::bind_front(signal_components, components_(), signal));
}

// The output's thread does this, so that the line which says why comes first.
void RealSrun::abandon_step(int exit_code) {
    output_.run([command = command_, exit_code] { end_srun(command, exit_code); });
}

}  // namespace pmix_custom
