// Each seed makes a job, a network and some faults. doc/dev/simulation.md states the invariants.

#include "sim/collective_step.h"
#include "sim/seeds.h"
#include "sim/world/heap.h"
#include "sim/world/workload.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

enum class Fault : uint8_t { crash, power_cut, reset, early_exit };

// How the runs went, so that we can tell that the faults bite.
struct Census {
    uint64_t succeeded = 0;  // rounds
    uint64_t failed = 0;
    uint64_t split = 0;
    uint64_t verdicts = 0;  // runs
    uint64_t events = 0;
    Duration time{};

    bool operator==(const Census&) const = default;
};

CollectiveStep::Options random_options(Random& random) {
    CollectiveStep::Options options;
    options.weather.latency = random.one_of<Duration>({1us, 50us, 1ms});
    options.weather.jitter = random.one_of<Duration>({0us, 20us, 2ms});
    options.weather.window_bytes = random.one_of({61, 1000, 1 << 20});
    options.weather.short_percent = random.one_of({0, 10, 60});
    options.tuning = random_tuning(random);
    options.probe_period = random.one_of<Duration>({3ms, 100ms, 1s});
    options.relayed = random.percent(15);
    options.warm_up = random.percent(50);
    options.dead_address_percent = random.one_of({0, 0, 30});
    return options;
}

class Trial {
public:
    Trial(uint64_t seed, bool faulty)
        : random_(seed),
          layout_(random_layout(random_, 24)),
          rounds_(random_rounds(random_, layout_, random_.between(1, 8))),
          options_(random_options(random_)),
          pace_(random_.one_of<Duration>({0ms, 1ms, 50ms})),
          outcomes_(rounds_.size()),
          ranks_(layout_.node_count()) {
        if (faulty && random_.percent(8)) {
            options_.tuning.max_bytes = random_.between(1, 1000);
            broken_on_purpose_ = true;
        }
        step_ = std::make_unique<CollectiveStep>(scheduler_, random_, layout_, options_);
        for (NodeId node = 0; node < layout_.node_count(); ++node) {
            scheduler_.after(random_.up_to(random_.percent(2) ? 1s : pace_), [this, node] {
                step_->start(node);
                think(node);
            });
        }
    }

    // A fault falls between any two events, and so between any two reads or writes.
    void run(const std::vector<uint64_t>& fault_steps) {
        const bool verdict_ends_step = random_.percent(30);
        while (!step_->over()) {
            if (!scheduler_.step() || scheduler_.now() > TimePoint(10min)) FAIL("the step hangs: {}", waiters());
            for (const uint64_t when : fault_steps) {
                if (when == scheduler_.steps()) inject();
            }
            if (verdict_ends_step && step_->verdict()) end_step();
            if (leave_together_) leave_if_all_finished();
        }
        busy_steps_ = scheduler_.steps();
        scheduler_.run();
        CHECK_EQ(step_->network().open_sockets(), 0);
    }

    void judge(Census& census) const {
        const auto& verdict = step_->verdict();
        if (verdict && !faulted_ && !broken_on_purpose_) FAIL("a healthy step was ended: {}", *verdict);
        std::set<CollectiveId> broken;
        for (size_t index = 0; index < rounds_.size(); ++index) {
            const Outcome& outcome = outcomes_[index];
            if (outcome.result && broken.contains(rounds_[index].id)) FAIL("round {} outlived its series", index);
            if (!outcome.error) {
                census.succeeded += outcome.result ? 1 : 0;
                continue;
            }
            broken.insert(rounds_[index].id);
            if (!verdict && !broken_on_purpose_) FAIL("round {} failed unreported: {}", index, outcome.error->message);
            ++(outcome.result ? census.split : census.failed);
        }
        for (const Ranks& ranks : ranks_) CHECK(ranks.finished || faulted_ || ending_);
        census.verdicts += verdict ? 1 : 0;
        census.events += scheduler_.steps();
        census.time += scheduler_.now().time_since_epoch();
    }

    uint64_t busy_steps() const { return busy_steps_; }

private:
    struct Outcome {
        std::optional<Bytes> result;
        std::optional<Error> error;
    };

    // What a node's ranks are doing.
    struct Ranks {
        size_t next = 0;
        std::set<size_t> pending;
        bool blocked = false;
        bool finished = false;
    };

    void think(NodeId node) {
        scheduler_.after(random_.up_to(pace_), [this, node] { proceed(node); });
    }

    void proceed(NodeId node) {
        if (!step_->running(node)) return;
        Ranks& ranks = ranks_[node];
        while (ranks.next < rounds_.size() && !rounds_[ranks.next].brought.contains(node)) ++ranks.next;
        if (ranks.next == rounds_.size()) {
            ranks.blocked = !ranks.pending.empty();
            ranks.finished = ranks.pending.empty();
            if (ranks.finished && !leave_together_) step_->leave(node);
            return;
        }
        const size_t index = ranks.next++;
        ranks.pending.insert(index);
        ranks.blocked = random_.percent(70);
        step_->collectives(node).join(
            rounds_[index].id, rounds_[index].brought.at(node),
            [=, this](const Result<Rope>& result) { complete(node, index, result.map(&Rope::flatten)); });
        if (!ranks.blocked) think(node);
    }

    void complete(NodeId node, size_t index, const Result<Bytes>& result) {
        Ranks& ranks = ranks_[node];
        if (ranks.pending.erase(index) != 1) FAIL("round {} completed twice on node {}", index, node);
        Outcome& outcome = outcomes_[index];
        if (!result) {
            // A node that has said goodbye reports nothing, and has nobody to tell.
            if (step_->running(node)) outcome.error = result.error();
        } else if (outcome.result) {
            CHECK_EQ(*result, *outcome.result);
        } else {
            CHECK(rounds_[index].is_result(result->view()));
            outcome.result = *result;
        }
        if (!ranks.blocked || !ranks.pending.empty()) return;
        ranks.blocked = false;
        if (random_.percent(50)) return proceed(node);
        think(node);
    }

    void inject() {
        using enum Fault;
        const NodeId node = random_.below(layout_.node_count());
        const Fault fault = random_.one_of({crash, crash, power_cut, reset, early_exit});
        faulted_ = true;
        if (fault == power_cut) step_->network().unplug(node);
        if (fault == crash || fault == power_cut) step_->kill(node);
        if (fault == reset) step_->network().reset_any_connection();
        if (fault == early_exit) step_->leave(node);
    }

    // A node that stays can't wake those who wait for it merely by its goodbye.
    void leave_if_all_finished() {
        for (NodeId node = 0; node < layout_.node_count(); ++node) {
            if (!ranks_[node].finished && !step_->gone(node)) return;
        }
        for (NodeId node = 0; node < layout_.node_count(); ++node) step_->leave(node);
        leave_together_ = false;
    }

    void end_step() {
        if (std::exchange(ending_, true)) return;
        for (NodeId node = 0; node < layout_.node_count(); ++node) {
            scheduler_.after(step_->network().delay(), [this, node] { step_->kill(node); });
        }
    }

    std::string waiters() const {
        std::string text;
        for (NodeId node = 0; node < layout_.node_count(); ++node) {
            if (!step_->running(node)) continue;
            text += fmt::format("node {} in rounds {}", node, test::show(ranks_[node].pending));
            for (const auto& round : step_->collectives(node).open_rounds()) {
                text += " awaits " + test::show(round.awaited);
            }
            text += "; ";
        }
        return text;
    }

    Scheduler scheduler_;
    Random random_;
    Layout layout_;
    std::vector<Round> rounds_;
    CollectiveStep::Options options_;
    Duration pace_;
    std::vector<Outcome> outcomes_;
    std::vector<Ranks> ranks_;
    uint64_t busy_steps_ = 0;
    bool leave_together_ = random_.percent(40);
    bool faulted_ = false;
    bool broken_on_purpose_ = false;
    bool ending_ = false;
    std::unique_ptr<CollectiveStep> step_;
};

// A healthy run first, whose length says where faults can fall.
void play(uint64_t seed, Census& healthy, Census& faulty) {
    name_seed_on_failure(seed);
    const size_t allocations = live_allocations();
    {
        Trial calm(seed, false);
        calm.run({});
        calm.judge(healthy);

        Random random(~seed);
        std::vector<uint64_t> fault_steps(random.one_of({1, 1, 2, 3}));
        for (uint64_t& when : fault_steps) when = random.between(1, calm.busy_steps());
        Trial stormy(seed, true);
        stormy.run(fault_steps);
        stormy.judge(faulty);
    }
    CHECK_EQ(live_allocations(), allocations);
}

TEST(every_seed_keeps_the_invariants) {
    const auto [first, count] = chosen_seeds();
    Census healthy;
    Census faulty;
    for (uint64_t seed = first; seed < first + count; ++seed) play(seed, healthy, faulty);
    fmt::print(
        "{} seeds. Without faults {} rounds succeeded. With faults {} succeeded, {} failed everywhere, {} split "
        "the nodes, and {} steps got a verdict.\n",
        count, healthy.succeeded, faulty.succeeded, faulty.failed, faulty.split, faulty.verdicts);
    CHECK_EQ(healthy.failed + healthy.split + healthy.verdicts, 0);
    if (count >= 200) CHECK(faulty.failed > count / 10 && faulty.split > 0 && faulty.verdicts > count / 10);
}

TEST(a_seed_replays_its_run) {
    const auto census_of = [](uint64_t seed) {
        Census census;
        play(seed, census, census);
        return census;
    };
    for (uint64_t seed = 1; seed <= 8; ++seed) CHECK(census_of(seed) == census_of(seed));
    CHECK(census_of(1) != census_of(2));
}

}  // namespace
}  // namespace pmix_custom::sim
