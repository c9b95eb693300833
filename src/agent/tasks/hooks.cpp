#include "agent/tasks/hooks.h"

#include <algorithm>

namespace pmix_custom {
namespace {

constexpr Duration look_period = 200ms;
// The kernel can skip a child while another is being reaped, and a task's call may still be in our queue.
constexpr int looks_to_be_sure = 3;

}  // namespace

MissingTasks::MissingTasks(Loop& loop, process_state::Children of_slurmstepd, size_t expected, Action none_will_come)
    : of_slurmstepd_(std::move(of_slurmstepd)),
      expected_(expected),
      none_will_come_(std::move(none_will_come)),
      timer_(loop.timer([this] { look(); })) {}

void MissingTasks::called(pid_t task) {
    called_.insert(task);
    empty_looks_ = 0;
    called_.size() < expected_ ? timer_->start(look_period) : timer_->cancel();
}

void MissingTasks::look() {
    const auto children = of_slurmstepd_.now();
    if (!children) return;
    const auto has_called = [this](pid_t child) { return called_.contains(child); };
    seen_a_task_ |= std::any_of(children->begin(), children->end(), has_called);
    empty_looks_ = seen_a_task_ && std::all_of(children->begin(), children->end(), has_called) ? empty_looks_ + 1 : 0;
    empty_looks_ < looks_to_be_sure ? timer_->start(look_period) : none_will_come_();
}

}  // namespace pmix_custom
