#include "inspect/srun/stack_reports.h"

#include <algorithm>

#include "base/callbacks.h"
#include "base/text.h"

namespace pmix_custom {
namespace {

// The thread whose frames name an abort. MPICH without symbols names none, but has one thread that reads PMI's answer.
// Any other place would be wrong, since a rank that does not wait for the answer may have gone on.
const StackGroup* aborting_thread(const StackPicture& picture) {
    const auto aborts = [](const StackFrame& frame) {
        return frame.function.ends_with("_Abort") || frame.function.ends_with("_abort");
    };
    std::vector<const StackGroup*> in_mpi;
    for (const StackGroup& group : picture.groups()) {
        if (std::ranges::any_of(group.frames, aborts) || std::ranges::any_of(group.inside, aborts)) return &group;
        const bool reads = !group.inside.empty() && group.inside.front().function.ends_with("read");
        if (group.doing == StackGroup::Doing::in_mpi && reads) in_mpi.push_back(&group);
    }
    return in_mpi.size() == 1 ? in_mpi.front() : nullptr;
}

}  // namespace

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

StackReports::StackReports(Loop& loop, Coordinator& coordinator, Srun& srun, bool shows_all)
    : coordinator_(coordinator), srun_(srun), clock_timer_(loop.timer([this] { watch_the_clock(); })) {
    coordinator.arbiter().termination().before_signals([this, shows_all](const Action& done) {
        print_place_of_abort(shows_all ? [this, done] { print("the ranks that are left are here:", done); } : done);
    });
    if (!shows_all) return;
    clock_timer_->start(timing::first_look_at_limit);
    hang_watch_.emplace(loop, coordinator, srun, [this](const std::string& notice, Action done) {
        srun_.print(notice);
        print({}, std::move(done));
    });
}

// The frames go out in one write, and without a prefix, so that the cause is still the one line that has it.
void StackReports::print_place_of_abort(Action done) {
    const FailureRecord& record = coordinator_.arbiter().selector().taken().value().record;
    if (record.kind != FailureKind::abort) return done();
    const Layout& layout = coordinator_.plan().layout;
    const Rank rank = record.ranks.ranges().front().first;
    coordinator_.agents().ask(
        layout.node_of(rank), control::GetStacks{rank}, timing::place_of_abort,
        [this, &layout, done = std::move(done)](const Result<StackPicture>& picture) {
            const StackGroup* thread =
                picture && picture->valid_for(layout.size()) ? aborting_thread(*picture) : nullptr;
            if (thread != nullptr)
                srun_.pass_on_output(join(describe_frames(thread->frames, thread->note), "\n") + "\n", true, [] {});
            done();
        });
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
            if (!picture.groups().empty() && !heading.empty()) srun_.print(heading);
            for (const std::string& line : picture.describe(coordinator_.plan().layout, false)) srun_.print(line);
            done();
        });
    });
}

namespace {

// `whose` begins each of the two possible lines.
void print_core(Coordinator& coordinator, Srun& srun, const RankState& rank, const std::string& whose) {
    const Layout& layout = coordinator.plan().layout;
    const bool is_written = diagnosis::core_of(rank) == diagnosis::Core::written;
    const auto print = [&srun, &layout, whose, is_written,
                        printed = coordinator.delay_finish()](const Result<StackPicture>& picture) {
        const bool is_valid = picture && picture->valid_for(layout.size()) && picture->groups().size() == 1;
        if (is_valid && !picture->groups().front().frames.empty()) {
            srun.print(whose + " core file shows where it was:");
            for (const std::string& line : picture->describe(layout, false)) srun.print(line);
        } else if (is_written) {
            srun.print(fmt::format("{} stack can't be shown: {}.", whose,
                                   is_valid ? printable(picture->groups().front().note) : "its node did not answer"));
        }
        printed();
    };
    coordinator.agents().ask(layout.node_of(rank.rank), control::GetCrash{rank.rank}, timing::picture, print);
}

// Of ranks that crash together, the one that the kernel lets write the core file is the last to end.
void print_core_of_another(Coordinator& coordinator, Srun& srun, std::optional<int> signal) {
    const auto print_once = [&coordinator, &srun, signal, done = std::make_shared<bool>()](const RankState& rank) {
        if (*done || rank.signal() != signal || diagnosis::core_of(rank) != diagnosis::Core::written) return false;
        print_core(coordinator, srun, rank, coordinator.plan().layout.describe(rank.rank) + " crashed too, and its");
        return *done = true;
    };
    if (coordinator.state().ranks_where(print_once).empty()) coordinator.arbiter().on_rank_gone(print_once);
}

}  // namespace

void show_stack_of_crash(Coordinator& coordinator, Srun& srun) {
    CauseSelector& selector = coordinator.arbiter().selector();
    selector.when_decided([&coordinator, &srun, &selector](bool is_ours) {
        const FailureRecord* record = is_ours ? &selector.taken().value().record : nullptr;
        if (record == nullptr || record->kind != FailureKind::signal || record->ranks.size() != 1) return;
        const RankState& rank = coordinator.state().rank(record->ranks.ranges().front().first);
        const diagnosis::Core core = diagnosis::core_of(rank);
        if (core == diagnosis::Core::failed) return print_core_of_another(coordinator, srun, rank.signal());
        if (core != diagnosis::Core::none) print_core(coordinator, srun, rank, "its");
    });
}

}  // namespace pmix_custom
