#include "inspect/srun/hang_watch.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"

namespace pmix_custom {

HangWatch::HangWatch(Loop& loop, Coordinator& coordinator, Srun& srun, Printer print_stacks)
    : coordinator_(coordinator),
      srun_(srun),
      print_stacks_(std::move(print_stacks)),
      timer_(loop.timer([this] { ask_one(); })) {
    start_over();
}

bool HangWatch::has_ranks(NodeId node) const {
    const auto& end_reason = coordinator_.state().node(node).end_reason;
    return !coordinator_.state().all_ended_on(node) && !(end_reason && end_reason->code == Errc::left);
}

void HangWatch::start_over() {
    ++round_;
    timer_->start(timing::look_for_hang);
}

// Each node's minute has its own start. A last round shows that one minute lies within them all.
void HangWatch::ask_one() {
    const uint32_t count = coordinator_.plan().layout.node_count();
    for (uint32_t left = count; left > 0 && !has_ranks(first_to_ask_); --left)
        first_to_ask_ = (first_to_ask_ + 1) % count;
    ask({first_to_ask_}, timing::suspect_hang, [this](const Holds&, Duration) {
        ask_all(timing::hang,
                [this](const Holds&, Duration) { ask_all(0s, std::bind_front(&HangWatch::conclude, this)); });
    });
}

void HangWatch::ask_all(std::chrono::seconds time, Continuation all_held) {
    std::vector<NodeId> nodes;
    for (NodeId node = 0; node < coordinator_.plan().layout.node_count(); ++node) {
        if (has_ranks(node)) nodes.push_back(node);
    }
    ask(nodes, time, std::move(all_held));
}

void HangWatch::ask(const std::vector<NodeId>& nodes, std::chrono::seconds time, Continuation all_held) {
    struct Tally {
        size_t missing;
        Continuation all_held;
        Holds holds = {};
        Duration held_for = Duration::max();
    };
    const auto tally = std::make_shared<Tally>(Tally{nodes.size(), std::move(all_held)});
    const uint64_t round = ++round_;
    const Layout& layout = coordinator_.plan().layout;
    for (const NodeId node : nodes) {
        const auto hear = [this, &layout, tally, round, node](const Result<Stillness>& answer) {
            if (answer && answer->verdict == Stillness::Verdict::moved && round > told_round_) note_movement();
            if (round != round_) return;
            if (!answer || answer->verdict != Stillness::Verdict::held || !answer->holds.valid_for(layout.size())) {
                log::debug("no hang, says {}: {}", layout.name_of(node),
                           printable(answer ? answer->reason : answer.error().message));
                first_to_ask_ = node;
                return start_over();
            }
            tally->holds.add(answer->holds);
            tally->held_for = std::min<Duration>(tally->held_for, std::chrono::milliseconds(answer->held_ms));
            if (--tally->missing == 0) tally->all_held(tally->holds, tally->held_for);
        };
        if (round != round_) return;
        coordinator_.agents().ask(node, control::WatchRanks{static_cast<uint32_t>(time.count())},
                                  time + 2 * timing::picture, hear);
    }
}

// A suspended job's ranks are all stopped, unless one is stuck in the kernel. So slurmctld is asked too.
void HangWatch::conclude(const Holds& holds, Duration held_for) {
    if (held_for < timing::hang) return start_over();
    const Action await_movement = [this] { ask_all(no_deadline, [this](const Holds&, Duration) { start_over(); }); };
    // A debugger's visit or a suspension interrupts the watch, and the same hang is then found again.
    const std::string sentence = holds.sentence(coordinator_.plan().layout);
    if (sentence == told_ || !holds.any_waits()) return await_movement();
    srun_.state([this, sentence, await_movement](const SlurmAnswer& slurm) {
        const bool is_running = slurm.state == SlurmState::running || slurm.state == SlurmState::unknown;
        if (!is_running || coordinator_.arbiter().selector().has_candidate()) return start_over();
        told_ = sentence;
        told_round_ = round_;
        print_stacks_(fmt::format("no rank of step {} has moved for {} s. {}", to_string(coordinator_.plan().step),
                                  timing::hang.count(), sentence),
                      await_movement);
    });
}

// Ranks also move as they are being ended.
void HangWatch::note_movement() {
    if (std::exchange(told_, {}).empty()) return;
    srun_.state([this](const SlurmAnswer& slurm) {
        if (slurm.state == SlurmState::ending || coordinator_.arbiter().selector().has_candidate()) return;
        srun_.print(fmt::format("step {} is moving again.", to_string(coordinator_.plan().step)));
    });
}

}  // namespace pmix_custom
