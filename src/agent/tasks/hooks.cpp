#include "agent/tasks/hooks.h"

#include <algorithm>

#include "base/wire.h"

namespace pmix_custom {
namespace {

constexpr Duration look_period = 200ms;
// The kernel can skip a child while another is being reaped, and a task's call may still be in our queue.
constexpr int looks_to_be_sure = 3;

}  // namespace

Result<Hook> Hook::receive(Duration timeout) {
    auto datagram = receive_datagram(launch::calls_fd, timeout);
    if (!datagram) return failure_of(datagram);
    auto call = wire::decode<launch::TaskCall>(datagram->content);
    if (!call || !datagram->sender || datagram->descriptors.size() != 2) return fail("a task's call is malformed");
    return Hook{*call, *datagram->sender, std::move(datagram->descriptors[0])};
}

Result<launch::TaskHello> Hook::read_hello() const {
    return receive_datagram(socket.get(), {}).and_then([](const Datagram& datagram) {
        return wire::decode<launch::TaskHello>(datagram.content);
    });
}

bool Hook::answer(const launch::TaskReply& reply, const Fd& pmi_socket) const {
    const std::vector<int> descriptors = pmi_socket ? std::vector{pmi_socket.get()} : std::vector<int>{};
    return send_datagram(socket.get(), wire::encode(reply), descriptors, {}).has_value();
}

void Hook::refuse(const std::string& reason) const {
    // Closing a socket with unread input would reset it, and lose our answer.
    static_cast<void>(receive_datagram(socket.get(), {}));
    answer({{}, {}, {}, reason}, Fd());
}

MissingTasks::MissingTasks(Loop& loop, process_state::Children of_slurmstepd, size_t expected, Action none_will_come)
    : of_slurmstepd_(std::move(of_slurmstepd)),
      expected_(expected),
      none_will_come_(std::move(none_will_come)),
      timer_(loop.timer([this] { look(); })) {}

void MissingTasks::called(pid_t task) {
    called_.insert(task);
    empty_looks_ = 0;
    if (called_.size() >= expected_) return timer_->cancel();
    timer_->start(look_period);
}

void MissingTasks::look() {
    const auto children = of_slurmstepd_.now();
    if (!children) return;
    const auto has_called = [this](pid_t child) { return called_.contains(child); };
    seen_a_task_ |= std::any_of(children->begin(), children->end(), has_called);
    empty_looks_ = seen_a_task_ && std::all_of(children->begin(), children->end(), has_called) ? empty_looks_ + 1 : 0;
    if (empty_looks_ >= looks_to_be_sure) return none_will_come_();
    timer_->start(look_period);
}

}  // namespace pmix_custom
