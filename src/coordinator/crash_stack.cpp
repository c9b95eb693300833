#include "coordinator/crash_stack.h"

#include "base/text.h"

namespace pmix_custom {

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
