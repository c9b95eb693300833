#include "coordinator/spawn/spawner.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "coordinator/failure/diagnosis.h"
#include "coordinator/spawn/placement.h"
#include "job/environment.h"

namespace pmix_custom {
namespace {

constexpr size_t max_children = 1024;

// A node needs to know where to look, and does not have srun's directory or PATH until the task runs.
Result<> complete(std::vector<Program>& programs, const SrunContext& srun) {
    if (programs.empty()) return fail(Errc::malformed, "no program was given");
    for (Program& program : programs) {
        if (program.argv.empty() || program.count == 0)
            return fail(Errc::malformed, "a program has no name or no ranks");
        if (program.directory.empty()) program.directory = srun.directory;
        if (!program.directory.starts_with('/')) program.directory = srun.directory + "/" + program.directory;
        program.environment.emplace("PATH", value_of(srun.environment, "PATH"));
    }
    if (wire::encode(programs).size() <= SpawnOrder::max_bytes) return {};
    return fail(Errc::too_large, "the arguments and variables are over {} bytes", SpawnOrder::max_bytes);
}

}  // namespace

Spawner::Spawner(Loop& loop, Coordinator& coordinator, Siblings& siblings, Srun& srun, SrunContext context)
    : coordinator_(coordinator),
      siblings_(siblings),
      srun_(srun),
      context_(std::move(context)),
      reap_timer_(loop.timer([this] { reap(); })),
      kill_timer_(loop.timer([this] {
          for (const auto& [number, child] : children_) kill(child.srun, SIGKILL);
      })) {
    coordinator.agents().serve<service::Spawn>(
        [this](NodeId, service::Spawn request, const Callback<StepId>& reply) { spawn(std::move(request), reply); });
    siblings.messenger().on<SpawnReport>([this](PeerId step, const SpawnReport& report) { on_report(step, report); });
    coordinator.termination().on_reached([this] { stop_children(); });
}

void Spawner::spawn(service::Spawn request, const Callback<StepId>& reply) {
    const Coordinator::Plan& plan = coordinator_.plan();
    if (request.parent >= plan.layout.size()) return reply(fail(Errc::malformed, "no such rank"));
    SpawnOrder order{{plan.step, request.parent}, ++last_number_, std::move(request.programs)};
    const Result<> valid = complete(order.programs, context_);

    siblings_.ask_all(service::DescribeStep{}, [this, &plan, order, valid, reply](const std::vector<Bytes>& layouts) {
        auto child = valid.and_then([&] { return start(order, layouts); });
        if (!child) {
            // MPI can return only a code.
            srun_.print(
                fmt::format("{} can't spawn: {}.", plan.layout.describe(order.parent.rank), child.error().message));
            return reply(failure_of(child));
        }
        child->started = reply;
        children_.emplace(order.number, std::move(*child));
        reap();
    });
}

Result<Spawner::Child> Spawner::start(const SpawnOrder& order, const std::vector<Bytes>& other_layouts) const {
    if (coordinator_.termination().reached()) return fail("the step is ending");
    if (children_.size() >= max_children) return fail(Errc::too_large, "{} spawned steps are running", max_children);
    std::map<std::string, uint32_t> busy;
    const auto count = [&](const Layout& layout) {
        for (const NodeId node : layout.node_of_each_rank()) ++busy[layout.name_of(node)];
    };
    count(coordinator_.plan().layout);
    for (const Bytes& encoded : other_layouts) {
        if (const auto layout = Layout::decode(encoded)) count(*layout);
    }
    for (const auto& [number, child] : children_) {
        for (size_t i = 0; child.started && i < child.hosts.size(); ++i) ++busy[child.hosts[i]];
    }

    auto hosts =
        srun_.allocation().and_then([&](const Allocation& nodes) { return place(order.programs, nodes, busy); });
    if (!hosts) return failure_of(hosts);
    const auto pid = start_process(srun_command(context_, order, *hosts));
    if (!pid) return failure_of(pid);
    return Child{*pid, order.parent.rank, std::move(*hosts), {}};
}

void Spawner::on_report(PeerId step, const SpawnReport& report) {
    const auto found = children_.find(report.number);
    if (found == children_.end() || found->second.settled) return;
    Child& child = found->second;
    child.settled = report.failure_code.has_value();
    if (child.started) {
        const StepId id = step_of_peer(coordinator_.plan().step.job, step);
        std::exchange(child.started, {})(child.settled ? fail("the step did not start") : Result<StepId>(id));
    } else if (child.settled && !coordinator_.arbiter().fault_tolerant()) {
        coordinator_.termination().fail({"", *report.failure_code});
    }
}

// Signals and SIGCHLD are srun's, and a pidfd needs a recent kernel.
void Spawner::reap() {
    bool expecting = static_cast<bool>(all_gone_);
    for (auto at = children_.begin(); at != children_.end();) {
        int status = 0;
        if (waitpid(at->second.srun, &status, WNOHANG) == 0) {
            expecting |= static_cast<bool>(at++->second.started);
            continue;
        }
        ended(children_.extract(at++).mapped(), status);
    }
    if (!children_.empty()) return reap_timer_->start(expecting ? 10ms : 250ms);
    if (all_gone_) std::exchange(all_gone_, {})();
}

void Spawner::ended(Child& child, int wait_status) {
    if (child.started) return child.started(fail("srun could not start the step"));
    if (child.settled || wait_status == 0 || coordinator_.arbiter().fault_tolerant()) return;
    coordinator_.termination().fail(
        diagnosis::spawned_step_failed(coordinator_.plan().layout, child.parent, wait_status));
}

// srun answers SIGTERM by killing its tasks.
void Spawner::stop_children() {
    for (auto& [number, child] : children_) {
        if (!std::exchange(child.settled, true)) kill(child.srun, SIGTERM);
    }
    kill_timer_->start(3s);
}

void Spawner::await_children(Action done) {
    all_gone_ = std::move(done);
    reap();
}

void answer_to_parent(Coordinator& coordinator, Siblings& siblings, const SpawnOrder& order) {
    const PeerId parent = peer_for_step(order.parent.step);
    const auto report = [&siblings, parent, number = order.number](std::optional<int32_t> failure_code) {
        siblings.messenger().tell(parent, SpawnReport{number, failure_code});
    };
    StepTermination& termination = coordinator.termination();
    termination.set_subject("spawned step " + to_string(coordinator.plan().step));
    termination.on_reached([report, &termination] { report(std::max(termination.exit_code(), 1)); });
    coordinator.arbiter().on_all_joined([report] { report(std::nullopt); });

    siblings.messenger().connect(parent);
    siblings.messenger().on_gone([&termination, parent](PeerId step, const Error& reason) {
        if (step == parent && reason.code != Errc::left) termination.fail({"the srun of its parent step has gone."});
    });

    // An MPI parent waits for its children in MPI_Comm_spawn, where we can't see it.
    const bool awaited = std::any_of(order.programs.begin(), order.programs.end(), [](const Program& program) {
        return program.environment.contains("OMPI_PARENT_PORT");
    });
    coordinator.arbiter().on_rank_ended([&coordinator, awaited](const RankState& state) {
        if (!awaited || state.stage != Stage::launched) return;
        coordinator.termination().fail(diagnosis::stranded(coordinator.plan().layout, state, Activity::spawn));
    });
}

}  // namespace pmix_custom
