#include "sim/huge_step.h"

#include <csignal>
#include <ctime>

#include "coordinator/coordinator.h"
#include "inspect/srun/status.h"
#include "sim/world/heap.h"
#include "sim/world/network.h"
#include "sim/world/workload.h"
#include "support/fake_srun.h"

namespace pmix_custom::sim {
namespace huge {

constexpr StepId step_id{7, 0};
constexpr crypto::Secret secret{1, 2, 3};
constexpr NodeId srun_host = max_nodes;
// A signal reaches the nodes in no order, within this time.
constexpr Duration signal_spreads = 1s;

Duration cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void require(bool holds, std::string_view what) {
    if (!holds) throw std::runtime_error(fmt::format("not true: {}", what));
}

// All that the coordinator does begins with one of its loop's timers or deferred actions.
class MeteredLoop final : public Loop {
public:
    explicit MeteredLoop(Scheduler& scheduler) : loop_(scheduler) {}

    TimePoint now() const override { return loop_.now(); }
    std::unique_ptr<Timer> timer(Action action) override { return loop_.timer(metered(std::move(action))); }
    void defer(Action action) override { loop_.defer(metered(std::move(action))); }

    Effort effort;

private:
    // An action may destroy its own timer, and so the closure.
    Action metered(Action action) {
        return [this, action = std::move(action)] {
            Effort& total = effort;
            const size_t bytes = allocated_bytes();
            const Duration began = cpu_time();
            action();
            total.cpu_time += cpu_time() - began;
            total.allocated_bytes += allocated_bytes() - bytes;
        };
    }

    SimLoop loop_;
};

class Step;

class Agent {
public:
    Agent(Step& step, NodeId node);

    // As the real agent does, reports the first death at once and the rest together. Then asks for the verdict, and
    // leaves.
    void kill_ranks(int signal);
    void kill_next_rank(int signal);
    Messenger& messenger() { return messenger_; }

private:
    control::NodeStatus status() const;

    Step& step_;
    std::span<const Rank> alive_;
    std::unique_ptr<Transport> transport_;
    PeerTable table_;
    Messenger messenger_;
    bool is_ending_ = false;
};

class Step {
public:
    Step(uint32_t nodes, bool is_tolerant) : layout(block_layout(nodes, 128)), tolerant(is_tolerant) {
        for (NodeId node = 0; node < nodes; ++node) agents.push_back(std::make_unique<Agent>(*this, node));
        srun.on_signal = [this](int signal) { signal_all(signal); };
        scheduler.run_for(1s);
    }

    void signal_all(int signal) {
        for (const auto& agent : agents) {
            if (agent) loop.after(random.up_to(signal_spreads), [&agent, signal] { agent->kill_ranks(signal); });
        }
    }

    // Slurm reports that all tasks have ended.
    int finish() {
        std::optional<int> code;
        sruns_loop.defer([&] { coordinator.finish([&] { code = coordinator.arbiter().exit_code().code; }); });
        scheduler.run_for(5s);
        return code.value();
    }

    Scheduler scheduler;
    Random random{1};
    Network network{scheduler, random, {}};
    SimLoop loop{scheduler};
    MeteredLoop sruns_loop{scheduler};
    Layout layout;
    bool tolerant;
    test::FakeSrun srun{sruns_loop};
    std::unique_ptr<Transport> transport = network.transport(sruns_loop, srun_host);
    Coordinator coordinator{
        sruns_loop, *transport, srun, {step_id, secret, layout, resolve_settings({}, {}).value(), {}, {}}};
    std::vector<std::unique_ptr<Agent>> agents;
    uint64_t messages = 0;
};

PeerTable::Options options_of(Rank first) {
    PeerTable::Options options;
    options.self = {step_id, peer_for_agent(first), secret};
    options.dialling = PeerTable::Dialling::always;
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    options.locate = [](PeerId, const auto& done) { done(std::vector{Network::address_of(srun_host)}); };
    return options;
}

Agent::Agent(Step& step, NodeId node)
    : step_(step),
      alive_(step.layout.ranks_on(node)),
      transport_(step.network.transport(step.loop, node)),
      table_(step.loop, *transport_, options_of(alive_.front())),
      messenger_(step.loop, step.loop, table_) {
    messenger_.on<control::Terminate>([this](PeerId, const control::Terminate& order) {
        ++step_.messages;
        if (!order.slurm_signals) step_.loop.after(timing::output_drain, [this] { kill_ranks(SIGTERM); });
    });
    messenger_.on<control::Died>([this](PeerId, const control::Died&) { ++step_.messages; });
    messenger_.serve<control::Inspect>([this](PeerId, control::Inspect, const auto& reply) {
        ++step_.messages;
        reply(status());
    });
    control::Join join;
    join.addresses = transport_->addresses();
    join.fault_tolerant = step.tolerant;
    messenger_.tell(coordinator_peer, join);
    messenger_.tell(coordinator_peer, control::InUse{});
}

// Each node's last rank is late for a fence.
control::NodeStatus Agent::status() const {
    control::NodeStatus status;
    status.waits = {{Activity::fence, RankSet::all(step_.layout.size()), RankSet::of({alive_.back()}), 1000}};
    for (const Rank rank : alive_) {
        status.ranks.push_back({rank, Stage::connected, false, {}, 100 + rank});
        status.observed.processes.push_back({rank, 100 + rank, 'R', 100, RankSet::of({rank % 128}), 3, 1U << 20U});
    }
    return status;
}

void Agent::kill_next_rank(int signal) {
    messenger_.tell(coordinator_peer, control::Progress{{{alive_.front(), Stage::connected, true, signal, 100}}});
    alive_ = alive_.subspan(1);
}

void Agent::kill_ranks(int signal) {
    if (std::exchange(is_ending_, true)) return;
    kill_next_rank(signal);
    step_.loop.after(20ms, [this, signal] {
        control::Progress rest;
        for (const Rank rank : alive_) rest.ranks.push_back({rank, Stage::connected, true, signal, 100});
        messenger_.tell(coordinator_peer, rest);
        messenger_.ask(coordinator_peer, control::GetVerdict{}, timing::better_cause + timing::last_reports,
                       [this](const Result<control::Terminate>& verdict) {
                           step_.messages += verdict ? 1 : 0;
                           table_.leave(timing::brief_goodbye, [] {});
                       });
    });
}

void look_at(Step& step) {
    size_t late_ranks = 0;
    step.sruns_loop.defer([&] {
        const auto answer = [&](const AgentLinks::Statuses& nodes) {
            const StepStatus status = status_from(step.coordinator, nodes);
            require(wire::encode(status).size() <= control::max_payload_bytes, "the status fits a message");
            late_ranks = status.waits.at(0).missing.size();
        };
        step.coordinator.agents().inspect(answer, {.with_processes = true});
    });
    step.scheduler.run_for(5s);
    require(late_ranks == step.layout.node_count(), "the status has every late rank");
}

void end(Step& step, Ending ending) {
    const NodeId node = step.layout.node_count() / 2;
    const Rank rank = step.layout.ranks_on(node).front();
    std::string words;
    if (ending == Ending::crash) {
        step.agents[node]->kill_next_rank(SIGSEGV);
        words = step.layout.describe(rank) + " was killed by signal 11";
    } else if (ending == Ending::abort) {
        words = "the rank has aborted.";
        step.agents[node]->messenger().ask(coordinator_peer, control::Failed{words, 7, false, rank}, 1h, [](auto) {});
    } else if (ending == Ending::lost_node) {
        step.agents[node].reset();
        words = "lost the agent";
    } else {
        step.signal_all(SIGKILL);
    }
    step.scheduler.run_for(10s);
    const int code = step.finish();
    const std::vector<std::string>& lines = step.srun.lines;
    require(words.empty() ? lines.empty() : lines.size() == 1 && lines[0].find(words) != std::string::npos,
            "srun names the cause, and only that");
    require((code == 0) == words.empty(), "srun has an exit code of ours only for a failure");
    require(step.coordinator.state().gone_count() == step.layout.node_count(), "every node has gone");
}

}  // namespace huge

Effort play_huge_step(Ending ending, uint32_t nodes) {
    huge::Step step(nodes, ending == Ending::tolerant_cancel);
    step.sruns_loop.effort = {};
    const uint64_t looks = step.coordinator.state().looks();
    const uint64_t sent_bytes = step.network.sent_bytes(huge::srun_host);
    if (ending == Ending::status) {
        huge::look_at(step);
    } else {
        huge::end(step, ending);
    }
    Effort effort = step.sruns_loop.effort;
    effort.looks = step.coordinator.state().looks() - looks;
    effort.sent_bytes = step.network.sent_bytes(huge::srun_host) - sent_bytes;
    effort.messages = step.messages;
    return effort;
}

}  // namespace pmix_custom::sim
