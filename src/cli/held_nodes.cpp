#include "cli/held_nodes.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/text.h"
#include "cli/installation.h"
#include "cli/slurm_commands.h"
#include "job/environment.h"
#include "protocol/releases.h"

namespace pmix_custom::cli {
namespace {

// --immediate is the real bound on the queue, and the user can change that.
constexpr Duration longest_queue = std::chrono::hours(24 * 7);

// Our options come after the user's, and so win.
Arguments own_streams() {
    return {"--input=all", "--output=all", "--error=all"};
}

// The nodes in "srun: error: n[2-3]: tasks 1-2: Exited with exit code 2".
std::vector<std::string> nodes_that_failed(std::string_view line) {
    constexpr std::string_view prefix = "srun: error: ";
    const size_t end = line.find(": task", prefix.size());
    if (!line.starts_with(prefix) || end == std::string_view::npos) return {};
    return expand_hostlist(std::string(line.substr(prefix.size(), end - prefix.size()))).value_or(Arguments{});
}

// The node in "srun: error: Task launch for StepId=7.0 failed on node n2: Unspecified error", or nothing.
std::string node_that_refused(std::string_view line) {
    constexpr std::string_view before = " failed on node ";
    const size_t start = line.find(before);
    if (!line.starts_with("srun: error: Task launch for ") || start == std::string_view::npos) return {};
    line.remove_prefix(start + before.size());
    return printable(line.substr(0, line.find(':')));
}

}  // namespace

bool sets_size(const Arguments& srun_options) {
    constexpr auto prefixes = std::to_array<std::string_view>({"-N", "-n", "-w", "-F", "--node"});
    return std::ranges::any_of(srun_options, [&](std::string_view option) {
        return option == "--ntasks" || option.starts_with("--ntasks=") ||
               std::ranges::any_of(prefixes, [&](auto prefix) { return option.starts_with(prefix); });
    });
}

std::string some_of(std::vector<std::string> names) {
    constexpr size_t most_names = 8;
    const size_t total = names.size();
    names.resize(std::min(total, most_names));
    return list_some(names, total);
}

void hold_this_node(const std::string& plugin_path) {
    const Environment slurm = own_environment();
    if (value_of(slurm, "SLURM_LOCALID") == "0") {
        for (const Finding& finding : check_node(plugin_path)) send_finding(finding);
        send_record("ready", {value_of(slurm, "SLURM_JOB_ID"), value_of(slurm, "SLURM_STEP_NODELIST"),
                              value_of(slurm, "SLURM_STEP_NUM_TASKS"), PACKAGE_VERSION});
    }
    while (std::getchar() != EOF) {
    }
}

Result<std::unique_ptr<HeldNodes>> HeldNodes::hold(const Arguments& srun_options, const std::string& plugin_path,
                                                   Duration timeout) {
    // Slurm would keep such a job pending. Within a job, it refuses such a step by itself.
    const bool in_job =
        own_environment().contains("SLURM_JOB_ID") ||
        std::ranges::any_of(srun_options, [](const std::string& word) { return word.starts_with("--jobid"); });
    if (auto possible = in_job ? Result<>() : check_allocation(srun_options); !possible) return failure_of(possible);
    auto holder =
        Child::start(Arguments{"srun", "--job-name=pmix-custom", "--immediate=600"} + srun_options + own_streams() +
                         Arguments{"--mpi=none", "--kill-on-bad-exit=0", "--wait=0", TOOL_PATH, "hold", plugin_path},
                     own_environment());
    if (!holder) return failure_of(holder);
    std::unique_ptr<HeldNodes> held(new HeldNodes);
    held->holder_ = std::move(*holder);
    held->options_ = srun_options;
    // The option has done its work for the job, and srun refuses it beside --overlap.
    std::erase_if(held->options_, [](const std::string& option) { return option.starts_with("--exclus"); });
    if (auto reported = held->await_reports(timeout); !reported) return failure_of(reported);
    return held;
}

HeldNodes::~HeldNodes() {
    if (holder_) static_cast<void>(holder_->finish(from_now(30s)));
}

Result<> HeldNodes::await_reports(Duration timeout) {
    constexpr size_t most_kept = 20;
    TimePoint deadline = from_now(longest_queue);
    std::set<std::string> heard_of;
    std::set<std::string> refusers;
    Output said;
    while (names_.empty() || heard_of.size() < names_.size()) {
        const auto line = holder_->read_line(deadline);
        if (!line) break;
        const auto record = record_in(line->text);
        if (!record) {
            if (line->text.ends_with("waiting for resources")) fmt::print(stderr, "{}\n", printable(line->text));
            if (said.error_lines.size() < most_kept) said.error_lines.push_back(line->text);
            for (std::string& node : nodes_that_failed(line->text)) heard_of.insert(std::move(node));
            if (std::string node = node_that_refused(line->text); !node.empty()) refusers.insert(std::move(node));
        } else if (auto finding = finding_in(*record)) {
            if (findings_[record->node].size() < most_kept) findings_[record->node].push_back(std::move(*finding));
        } else if (record->kind == "ready") {
            if (names_.empty()) deadline = from_now(timeout);
            if (auto learnt = learn_step(*record); !learnt) return learnt;
            heard_of.insert(record->node);
        }
    }
    // srun has cancelled the step on the other nodes too, so their silence means nothing.
    if (!refusers.empty())
        return fail(Errc::refused, "Slurm can't start any step on {}", some_of({refusers.begin(), refusers.end()}));
    if (!names_.empty()) return {};
    said.exit_code = holder_->finish(from_now(10s)).value_or(1);
    return fail("srun could not run " TOOL_PATH " on any node: {}", said.complaint());
}

Result<> HeldNodes::learn_step(const Record& ready) {
    if (ready.values.size() < 4) return fail("{} sent a malformed report", ready.node);
    if (const std::string& release = ready.values[3]; release != PACKAGE_VERSION) {
        findings_[ready.node].push_back({"release", can_work_with(release) ? Outcome::warning : Outcome::failed,
                                         fmt::format("{} there, and " PACKAGE_VERSION " on this host", release),
                                         "Finish the upgrade. Only releases from 0.4.0 on work together."});
    }
    if (!names_.empty()) return {};
    job_ = ready.values[0];
    hostlist_ = ready.values[1];
    ranks_ = parse_number<uint32_t>(ready.values[2]).value_or(0);
    auto names = expand_hostlist(hostlist_);
    if (!names) return failure_of(names);
    names_ = std::move(*names);
    return {};
}

std::vector<Finding> HeldNodes::findings_of(const std::string& node) const {
    if (const auto found = findings_.find(node); found != findings_.end()) return found->second;
    return {{"install", Outcome::failed, TOOL_PATH " did not run there",
             "Install pmix_custom on every node, under the same prefix."}};
}

void HeldNodes::leave_out(const std::vector<std::string>& nodes) {
    const std::set<std::string> unwanted(nodes.begin(), nodes.end());
    std::erase_if(names_, [&](const std::string& name) { return unwanted.contains(name); });
    hostlist_ = join(names_, ",");
    ranks_ = static_cast<uint32_t>(names_.size());
}

Arguments HeldNodes::srun(const std::string& mpi_type) const {
    return Arguments{"srun"} + options_ + own_streams() +
           Arguments{"--jobid=" + job_,
                     "--overlap",
                     "--nodelist=" + hostlist_,
                     fmt::format("--nodes={}", names_.size()),
                     fmt::format("--ntasks={}", ranks_),
                     "--mpi=" + mpi_type};
}

}  // namespace pmix_custom::cli
