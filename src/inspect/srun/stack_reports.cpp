#include "inspect/srun/stack_reports.h"

#include <algorithm>

#include "base/callbacks.h"
#include "base/text.h"

namespace pmix_custom {

void collect_stacks(Coordinator& coordinator, const AgentLinks::Statuses& nodes,
                    std::function<void(const StackPicture&)> done) {
    const Layout& layout = coordinator.plan().layout;
    const auto picture = std::make_shared<StackPicture>();
    const auto answered =
        countdown(nodes.size(), [&state = coordinator.state(), &layout, picture, done = std::move(done)] {
            const RankSet sampled = picture->ranks();
            const RankSet silent = state.ranks_where([&](const RankState& rank) {
                const auto& end_reason = state.node(layout.node_of(rank.rank)).end_reason;
                return !rank.ended && !sampled.contains(rank.rank) && !(end_reason && end_reason->code == Errc::left);
            });
            picture->add(StackGroup::unseen(silent, "no answer from its node"));
            done(*picture);
        });
    for (const auto& [node, status] : nodes) {
        coordinator.agents().ask(node, control::GetStacks{}, timing::picture,
                                 [&layout, picture, answered](const Result<StackPicture>& part) {
                                     if (part && part->valid_for(layout.size())) picture->add(*part);
                                     answered();
                                 });
    }
}

StackReports::StackReports(Loop& loop, Coordinator& coordinator, Srun& srun)
    : coordinator_(coordinator), srun_(srun), clock_timer_(loop.timer([this] { watch_the_clock(); })) {
    coordinator.arbiter().termination().before_signals(
        [this](Action done) { print("the ranks that are left are here:", std::move(done)); });
    clock_timer_->start(timing::first_look_at_limit);
}

// The limit may change, and a suspension moves it, so it is Slurm's answer of the last moment that counts.
void StackReports::watch_the_clock() {
    srun_.seconds_left([this](std::optional<uint32_t> answer) {
        const std::chrono::seconds left(answer.value_or(UINT32_MAX));
        const bool is_near = left <= timing::stacks_before_limit;
        clock_timer_->start(is_near ? timing::look_at_limit
                                    : std::min(left - timing::stacks_before_limit, timing::look_at_limit));
        if (std::exchange(printed_for_limit_, is_near) || !is_near) return;
        print(fmt::format("{} s before the time limit, the ranks are here:", left.count()), [] {});
    });
}

void StackReports::print(const std::string& heading, Action done) {
    coordinator_.agents().inspect([this, heading, done = std::move(done)](const AgentLinks::Statuses& nodes) {
        collect_stacks(coordinator_, nodes, [this, heading, done](const StackPicture& picture) {
            if (!picture.groups().empty()) srun_.print(heading);
            for (const std::string& line : picture.describe(coordinator_.plan().layout, false)) srun_.print(line);
            done();
        });
    });
}

void show_stack_of_crash(Coordinator& coordinator, Srun& srun) {
    CauseSelector& selector = coordinator.arbiter().selector();
    selector.when_decided([&coordinator, &srun, &selector](bool is_ours) {
        const FailureRecord* record = is_ours ? &selector.taken().value().record : nullptr;
        if (record == nullptr || record->kind != FailureKind::signal || record->ranks.size() != 1) return;
        const RankState& rank = coordinator.state().rank(record->ranks.ranges().front().first);
        const diagnosis::Core core = diagnosis::core_of(rank);
        if (core == diagnosis::Core::none) return;

        const Layout& layout = coordinator.plan().layout;
        const auto print = [&srun, &layout, core](const Result<StackPicture>& picture) {
            if (!picture || !picture->valid_for(layout.size()) || picture->groups().size() != 1) return;
            const StackGroup& group = picture->groups().front();
            if (!group.frames.empty()) {
                srun.print("its core file shows where it was:");
                for (const std::string& line : picture->describe(layout, false)) srun.print(line);
            } else if (core == diagnosis::Core::written) {
                srun.print(fmt::format("its stack can't be shown: {}.", printable(group.note)));
            }
        };
        coordinator.agents().ask(layout.node_of(rank.rank), control::GetCrash{rank.rank}, timing::picture, print);
    });
}

}  // namespace pmix_custom
