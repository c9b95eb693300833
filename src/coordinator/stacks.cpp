#include "coordinator/stacks.h"

#include <algorithm>

namespace pmix_custom {
namespace {

class Collection : public std::enable_shared_from_this<Collection> {
public:
    Collection(Coordinator& coordinator, std::function<void(const StackPicture&)> done)
        : coordinator_(coordinator), layout_(coordinator.plan().layout), done_(std::move(done)) {}

    // Through one tree. The nodes that it loses, as when a firewall parts two of them, are then asked one by one.
    void begin(const std::vector<NodeId>& nodes) {
        if (nodes.empty()) return conclude();
        ask(nodes.front(), {{nodes.begin() + 1, nodes.end()}}, [self = shared_from_this(), nodes] {
            const std::vector<NodeId> heard = self->layout_.nodes_of(self->picture_.ranks());
            std::vector<NodeId> lost;
            std::ranges::set_difference(nodes, heard, std::back_inserter(lost));
            self->ask_each(lost);
        });
    }

private:
    void ask(NodeId node, const control::GetStacks& request, Action then) {
        coordinator_.agents().ask(
            node, request, request.patience(),
            [self = shared_from_this(), then = std::move(then)](const Result<StackPicture>& part) {
                if (part && part->valid_for(self->layout_.size())) self->picture_.add(*part);
                then();
            });
    }

    void ask_each(const std::vector<NodeId>& nodes) {
        pending_ = nodes.size() + 1;
        const auto count_down = [self = shared_from_this()] {
            if (--self->pending_ == 0) self->conclude();
        };
        for (const NodeId node : nodes) ask(node, {}, count_down);
        count_down();
    }

    void conclude() {
        const RankSet sampled = picture_.ranks();
        const RankSet silent = coordinator_.state().ranks_where([&](const RankState& rank) {
            const auto& fate = coordinator_.state().node(layout_.node_of(rank.rank)).fate;
            return !rank.ended && !sampled.contains(rank.rank) && !(fate && fate->code == Errc::left);
        });
        picture_.add({silent, "no answer from its node", {}, {}});
        done_(picture_);
    }

    Coordinator& coordinator_;
    const Layout& layout_;
    std::function<void(const StackPicture&)> done_;
    StackPicture picture_;
    size_t pending_ = 0;
};

}  // namespace

void collect_stacks(Coordinator& coordinator, const AgentLinks::Statuses& nodes,
                    std::function<void(const StackPicture&)> done) {
    std::vector<NodeId> running;
    for (const auto& [node, status] : nodes) {
        if (!std::ranges::all_of(status.ranks, &RankState::ended)) running.push_back(node);
    }
    std::make_shared<Collection>(coordinator, std::move(done))->begin(running);
}

StackReports::StackReports(Loop& loop, Coordinator& coordinator, Srun& srun)
    : coordinator_(coordinator), srun_(srun), clock_timer_(loop.timer([this] { watch_the_clock(); })) {
    coordinator.arbiter().termination().before_signals(
        [this](Action done) { print("the ranks that are left are here:", std::move(done)); });
    clock_timer_->start({});
}

// The limit may change, and a suspension moves it, so Slurm is asked again from time to time.
void StackReports::watch_the_clock() {
    srun_.seconds_left([this](std::optional<uint32_t> answer) {
        constexpr std::chrono::seconds longest_pause = 5min;
        const std::chrono::seconds left(answer.value_or(UINT32_MAX));
        const bool is_near = left <= timing::stacks_before_limit;
        // A step that begins this late has nothing to show yet.
        if (!std::exchange(has_waited_, true) && is_near) return clock_timer_->start(left / 2);
        clock_timer_->start(is_near ? longest_pause : std::min(left - timing::stacks_before_limit, longest_pause));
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

}  // namespace pmix_custom
