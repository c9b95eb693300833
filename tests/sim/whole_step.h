// A whole step: the real coordinator, and on each node the real Node with its links, the real PMI server and the real
// logic of the PMIx bridge. What is simulated is Slurm, the keeper, the ranks' processes, and libpmix.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "coordinator/coordinator.h"
#include "inspect/srun/stack_reports.h"
#include "node/task_control.h"
#include "sim/fake_cgroups.h"
#include "sim/world/network.h"
#include "sim/world/workload.h"
#include "support/fake_srun.h"

namespace pmix_custom::sim {

// One thing that a rank does. After its last, its task exits with 0.
struct Deed {
    // In a `crash` its program dies, and its task goes on. `until` works until that long after the step began.
    // To `outgrow` is to be killed at the step's memory limit, and to take `time` to give the memory back.
    enum class Kind : uint8_t { work, until, init, put, join, get, finalize, crash, exit, abort, outgrow };

    Kind kind = Kind::work;
    Duration time{};       // of work
    int32_t value = 0;     // the round to join, the key, the wait status to exit with, or the abort's code
    Rank owner = 0;        // of a get's value
    uint32_t version = 0;  // of the value to put or to expect; 0 if a get is to find none
    bool immediate = false;
};
using Script = std::vector<Deed>;

class WholeStep {
public:
    static constexpr NodeId srun_host = max_nodes;

    // What a task does once its program has ended. With none, the task is the program.
    enum class Wrapper : uint8_t { none, passes_status, exits_with_0, lives_on };

    struct Plan {
        Layout layout;
        Settings settings;
        EndingRules ending;
        Weather weather;
        std::vector<Round> rounds;
        std::vector<Script> scripts;  // by rank
        bool statuses_known = true;   // or else as on an old kernel, without the SPANK companion
        bool speaks_pmi = false;
        std::vector<bool> takes_short_cut = {};  // by node; if empty, none does
        Wrapper wrapper = Wrapper::none;
        std::optional<FakeCgroups::Version> cgroups = {};
    };

    WholeStep(Scheduler& scheduler, Random& random, Plan plan);
    ~WholeStep();

    void start(NodeId node);
    // slurmstepd gives up there before any task has started.
    void fail_to_start(NodeId node);
    void kill_agent(NodeId node);
    void suspend(bool suspended);
    // Slurm signals every task, whose script says what it does about that.
    void signal_tasks(int signal);
    void signal_tasks_on(NodeId node, int signal);
    // Slurm takes the node out of a job that goes on, kills its tasks, and no longer waits for them.
    void set_down(NodeId node);
    // From now on, a task that gets SIGTERM works for this long and then exits with 0.
    void save_on_sigterm(Rank rank, Duration time);

    // Until srun has ended. False if it has not by `limit`.
    bool run(Duration limit);

    const Plan& plan() const { return plan_; }
    FakeCgroups& cgroups(NodeId node);
    Network& network() { return network_; }
    SimLoop& srun_loop() { return srun_loop_; }
    test::FakeSrun& srun() { return srun_; }
    // What we make srun's exit code.
    ExitCode exit_code() const { return exit_code_.value(); }
    // How the task ended, once it has.
    std::optional<int> wait_status(Rank rank) const;
    // What the node's agent has said to the user by itself.
    const std::vector<std::string>& node_messages() const { return node_messages_; }
    // By the node in whose log each is.
    const std::map<NodeId, FailureRecord>& records() const { return records_; }
    RankSet deaths_heard_on(NodeId node) { return deaths_heard_[node]; }
    uint64_t signals_from_agents() const { return signals_from_agents_; }
    uint64_t rounds_checked() const { return rounds_checked_; }
    uint64_t gets() const { return gets_; }

    // A test of looking stands in for the nodes' samplers.
    std::function<void(NodeId, std::optional<Rank>, TaskControl::PictureHandler)> sample_stacks;
    std::function<void(NodeId, Duration, TaskControl::StillnessHandler)> watch_ranks;

private:
    class Host;
    class Agent;

    void tell_srun_if_all_ended();

    Scheduler& scheduler_;
    Random& random_;
    Plan plan_;
    Network network_;
    SimLoop srun_loop_;
    SimLoop tasks_loop_;
    test::FakeSrun srun_;
    std::unique_ptr<Transport> srun_transport_;
    std::unique_ptr<Coordinator> coordinator_;
    std::optional<StackReports> stack_reports_;
    std::vector<std::unique_ptr<Host>> hosts_;
    std::vector<std::string> node_messages_;
    std::map<NodeId, FailureRecord> records_;
    std::map<NodeId, RankSet> deaths_heard_;
    uint64_t signals_from_agents_ = 0;
    uint64_t rounds_checked_ = 0;
    uint64_t gets_ = 0;
    bool finishing_ = false;
    std::optional<ExitCode> exit_code_;
};

}  // namespace pmix_custom::sim
