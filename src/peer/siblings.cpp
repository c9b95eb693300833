#include "peer/siblings.h"

#include "base/log.h"
#include "base/text.h"
#include "protocol/control.h"
#include "protocol/releases.h"

namespace pmix_custom {
namespace {

constexpr uint32_t first_visitor = 1U << 31U;

// The number hides sruns of releases before 0.4.0 from ours, and ours from them.
std::string name_prefix(uint32_t job) {
    return fmt::format("pmix_custom/{}/{}.", encoding_number, job);
}

Address socket_name(StepId step) {
    return name_prefix(step.job) + std::to_string(step.step);
}

PeerTable::Options table_options(StepId self) {
    PeerTable::Options options;
    options.self = {{self.job, 0}, peer_for_step(self), {}};
    options.peer_count = UINT32_MAX;
    options.limits = Limits::for_payloads_of(control::max_payload_bytes);
    options.locate = [self](PeerId step, const Callback<std::vector<Address>>& found) {
        found(std::vector{socket_name(step_of_peer(self.job, step))});
    };
    options.name_of = [self](PeerId step) { return "step " + to_string(step_of_peer(self.job, step)); };
    return options;
}

}  // namespace

Siblings::Siblings(EventLoop& loop, StepId self)
    : loop_(loop),
      self_(self),
      transport_(loop, self.step >= first_visitor && geteuid() == 0),
      table_(loop, transport_, table_options(self)),
      messenger_(loop, loop, table_),
      scan_timer_(loop.timer([this] { scan(); })) {
    if (self.step >= first_visitor) return;
    // A failure to listen is no error for the user, since only a step that spawns, connects or shares names has to be
    // found.
    if (auto listening = transport_.listen(socket_name(self)); !listening) {
        log::debug("other steps will not find this one: {}", listening.error().message);
    }
}

StepId Siblings::visitor_of(uint32_t job) {
    return {job, first_visitor + crypto::random_below(first_visitor / 2)};
}

std::vector<StepId> Siblings::on_this_host(uint32_t job) {
    const std::string prefix = name_prefix(job);
    std::set<StepId> steps;
    for (const Address& name : LocalTransport::names_starting(prefix)) {
        if (const auto step = parse_number<uint32_t>(name.substr(prefix.size()))) steps.insert({job, *step});
    }
    return {steps.begin(), steps.end()};
}

void Siblings::list(std::function<void(const std::vector<StepId>&)> done) {
    listers_.push_back(std::move(done));
    if (!scan_timer_->running()) scan_timer_->start(std::max(next_scan_ - loop_.now(), Duration()));
}

void Siblings::scan() {
    const TimePoint began = loop_.now();
    std::vector<StepId> steps = on_this_host(self_.job);
    std::erase_if(steps, [this](StepId step) { return !reach(step); });
    // Reading a large table of sockets may take a tenth of the thread's time. The pause is bounded, since a read seems
    // long if srun was stopped in it.
    next_scan_ = began + std::min<Duration>(10 * (loop_.now() - began), 2s);
    for (const auto& done : std::exchange(listers_, {})) done(steps);
}

std::shared_ptr<Siblings::Poll> Siblings::open_poll(const std::vector<StepId>& steps, Action done) {
    auto poll = std::make_shared<Poll>(Poll{{steps.begin(), steps.end()}, std::move(done), {}});
    std::erase_if(poll->pending, [this](StepId step) { return stalled_.contains(step); });
    poll->deadline = loop_.timer([this, &open = *poll] {
        stalled_.merge(std::exchange(open.pending, {}));
        open.done();
    });
    if (poll->pending.empty()) {
        poll->done();
    } else {
        poll->deadline->start(reply_timeout);
    }
    return poll;
}

void Siblings::answered(Poll& poll, StepId step) {
    stalled_.erase(step);
    if (poll.pending.erase(step) == 0 || !poll.pending.empty()) return;
    poll.deadline->cancel();
    poll.done();
}

// The table gives up on a peer for good, so it must not be sent after a step that has yet to start.
Result<> Siblings::reach(StepId step) {
    if (step.job != self_.job || step == self_) return fail(Errc::not_found, "no such step");
    if (messenger_.end_of(peer_for_step(step))) return fail(Errc::left, "step {} has ended", to_string(step));
    if (reached_.contains(step)) return {};
    return srun_of(step).map([&](pid_t) { reached_.insert(step); });
}

Result<pid_t> Siblings::srun_of(StepId step) const {
    return transport_.listener_of(socket_name(step));
}

}  // namespace pmix_custom
