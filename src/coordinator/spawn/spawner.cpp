#include "coordinator/spawn/spawner.h"

#include <algorithm>
#include <csignal>

#include "coordinator/failure/diagnosis.h"
#include "coordinator/spawn/node_choice.h"
#include "job/environment.h"
#include "quirks/open_mpi.h"

namespace pmix_custom {
namespace {

constexpr size_t max_children = 1024;
constexpr Duration late_child_start = 2s;
constexpr const char* container_advice =
    "The parent is in a container, but a spawned program is started from the node's own files. Spawn a command that "
    "starts the container, such as apptainer exec.";
// A step that overlaps others can ask only for one count of GPUs on all its nodes, and gets the first ones.
constexpr const char* uneven_gpus =
    "spawned ranks may get the GPUs of other ranks, since the job has different numbers of tasks on their nodes. "
    "Allocate with --ntasks-per-node.";

// A node needs to know where to look, and does not have srun's directory or PATH until the task runs.
Result<> complete(std::vector<Program>& programs, const SrunContext& srun) {
    if (programs.empty()) return fail(Errc::malformed, "no program was given");
    for (Program& program : programs) {
        if (program.argv.empty() || program.count == 0)
            return fail(Errc::malformed, "a program has no name or no ranks");
        if (program.directory.empty()) program.directory = srun.directory;
        if (!program.directory.starts_with('/')) program.directory = srun.directory + "/" + program.directory;
        program.environment.emplace("PATH", value_of(srun.environment, "PATH"));
        // srun's --cpus-per-task would confine the step to CPUs that Slurm chooses without regard to the parent's.
        if (srun.shape.cpus_per_task > 1) {
            program.environment.emplace("SLURM_CPUS_PER_TASK", std::to_string(srun.shape.cpus_per_task));
        }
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
          // srun answers SIGTERM by killing its tasks.
          for (const auto& [number, child] : children_) {
              if (!child.coordinator) child.srun.signal(SIGTERM);
          }
      })) {
    coordinator.agents().serve<service::Spawn>(
        [this](NodeId, service::Spawn request, const Callback<StepId>& reply) { spawn(std::move(request), reply); });
    siblings.messenger().on<SpawnReport>([this](PeerId step, const SpawnReport& report) { on_report(step, report); });
    coordinator.arbiter().selector().when_certain_to_end([this] { stop_children(); });
}

void Spawner::spawn(service::Spawn request, const Callback<StepId>& reply) {
    const Coordinator::Plan& plan = coordinator_.plan();
    if (request.parent >= plan.layout.size()) return reply(fail(Errc::malformed, "no such rank"));
    SpawnOrder order{{plan.step, request.parent},
                     ++last_number_,
                     std::move(request.programs),
                     context_.shape,
                     request.from_container};
    if (const auto valid = complete(order.programs, context_); !valid) {
        return cannot_spawn(request.parent, valid.error(), reply);
    }
    srun_.allocation([this, order, reply](const Result<Allocation>& allocation) {
        const auto layouts = std::make_shared<std::vector<Bytes>>();
        const auto note = [layouts](Bytes layout) { layouts->push_back(std::move(layout)); };
        siblings_.ask_all(service::DescribeStep{}, note, [this, order, reply, allocation, layouts] {
            auto child = allocation.and_then([&](const Allocation& nodes) { return start(order, *layouts, nodes); });
            if (!child) return cannot_spawn(order.parent.rank, child.error(), reply);
            child->started = reply;
            children_.emplace(order.number, std::move(*child));
            reap();
        });
    });
}

// MPI can return only a code. The line comes first, since the program may abort on that.
void Spawner::cannot_spawn(Rank parent, const Error& reason, const Callback<StepId>& reply) {
    CauseSelector& selector = coordinator_.arbiter().selector();
    selector.tell(fmt::format("{} can't spawn: {}.", coordinator_.plan().layout.describe(parent), reason.message));
    reply(Failure(reason));
}

Result<Spawner::Child> Spawner::start(const SpawnOrder& order, const std::vector<Bytes>& other_layouts,
                                      const Allocation& allocation) const {
    if (stopping_) return fail("the step is ending");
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

    const Occupancy job{allocation, order.shape, std::move(busy), context_.options.contains("overcommit")};
    auto hosts = place(order.programs, job);
    if (!hosts) return failure_of(hosts);
    const uint32_t gpus = gpus_on_each(*hosts, job);
    if (gpus == 0 && order.shape.gpus_per_task > 0) coordinator_.arbiter().selector().tell(uneven_gpus);
    const auto srun = start_srun(context_, order, {*hosts, gpus});
    if (!srun) return failure_of(srun);
    return Child{*srun, order.parent.rank, order.from_container, std::move(*hosts), {}, {}};
}

void Spawner::on_report(PeerId step, const SpawnReport& report) {
    const auto found = children_.find(report.number);
    if (found == children_.end()) return;
    Child& child = found->second;
    child.coordinator = step;
    coordinator_.arbiter().selector().allow_for_children();
    if (stopping_) return siblings_.messenger().tell(step, ParentEnding{});
    if (child.settled) return;
    child.settled = report.failure_code.has_value();
    if (child.started) {
        const StepId id = step_of_peer(coordinator_.plan().step.job, step);
        std::exchange(child.started, {})(child.settled ? fail("the step did not start") : Result<StepId>(id));
    } else if (child.settled) {
        fail_step({.message = report.untold, .exit_code = *report.failure_code, .is_abort = report.failure_code == 0});
    }
}

void Spawner::fail_step(const Cause& cause) {
    if (coordinator_.arbiter().fault_tolerant()) return;
    coordinator_.arbiter().selector().propose(CauseSelector::Precedence::proof, cause);
}

void Spawner::reap() {
    bool expecting = static_cast<bool>(all_gone_);
    for (auto at = children_.begin(); at != children_.end();) {
        const auto status = at->second.srun.wait(0s);
        if (!status) {
            expecting |= static_cast<bool>(at++->second.started);
            continue;
        }
        ended(children_.extract(at++).mapped(), *status);
    }
    if (!children_.empty()) return reap_timer_->start(expecting ? 10ms : 250ms);
    if (all_gone_) std::exchange(all_gone_, {})();
}

void Spawner::ended(Child& child, int wait_status) {
    if (child.started) {
        return cannot_spawn(child.parent, {Errc::failed, "srun could not start the step; see its error"},
                            child.started);
    }
    if (child.settled || wait_status == 0) return;
    Cause cause = diagnosis::spawned_step_failed(coordinator_.plan().layout, child.parent, wait_status);
    if (child.from_container) cause.message.append(" ").append(container_advice);
    fail_step(cause);
}

// Each child ends its own tasks as we do ours, or leaves that to Slurm. One that has not started in time is stopped.
void Spawner::stop_children() {
    stopping_ = true;
    for (auto& [number, child] : children_) {
        child.settled = true;
        if (child.coordinator) siblings_.messenger().tell(*child.coordinator, ParentEnding{});
    }
    kill_timer_->start(late_child_start);
}

// A step that has spawned others is not over until they are, and fails with them.
void Spawner::await_children(Action done) {
    all_gone_ = [this, done = std::move(done)] { coordinator_.arbiter().selector().conclude(done); };
    reap();
}

void answer_to_parent(Coordinator& coordinator, Siblings& siblings, const SpawnOrder& order) {
    const PeerId parent = peer_for_step(order.parent.step);
    FailureArbiter& arbiter = coordinator.arbiter();
    CauseSelector& selector = arbiter.selector();
    selector.set_subject("spawned step " + to_string(coordinator.plan().step));
    if (order.from_container) selector.add_to_any_cause(container_advice);
    selector.when_decided([&siblings, &selector, parent, number = order.number](bool) {
        const std::optional<Cause>& cause = selector.taken();
        if (!cause) return;
        siblings.messenger().tell(
            parent, SpawnReport{number, cause->exit_code.value_or(1), cause->looks_cancelled ? cause->message : ""});
    });
    arbiter.on_all_joined([&siblings, parent, number = order.number] {
        siblings.messenger().tell(parent, SpawnReport{number, {}});
    });

    siblings.messenger().connect(parent);
    // The parent sends ParentEnding before it knows whether Slurm is ending it.
    siblings.messenger().on<ParentEnding>(
        [&selector](PeerId, ParentEnding) { selector.propose(CauseSelector::Precedence::maybe_cancelled, Cause{}); });
    siblings.messenger().on_gone([&selector, parent](PeerId step, const Error& reason) {
        if (step != parent || reason.code == Errc::left) return;
        selector.propose(CauseSelector::Precedence::proof, {"the srun of its parent step has gone."});
    });

    // An MPI parent waits for its children in MPI_Comm_spawn, where we can't see it.
    const bool awaited = std::any_of(order.programs.begin(), order.programs.end(), [](const Program& program) {
        return program.environment.contains(open_mpi::parent_port);
    });
    arbiter.on_rank_gone([&coordinator, &selector, awaited](const RankState& state) {
        if (!awaited || state.stage != Stage::launched) return;
        selector.propose(CauseSelector::Precedence::proof,
                         diagnosis::stranded(coordinator.plan().layout, state, Activity::spawn, {}));
    });
}

}  // namespace pmix_custom
