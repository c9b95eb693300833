#include "peer/dialler.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom {
namespace {

constexpr Duration head_start = 250ms;
constexpr Duration first_pause = 10ms;
constexpr unsigned max_failures = 8;  // about a second of pauses in all

// A firewall's rejections are rate-limited, so each failure to connect can take a second.
constexpr Duration longest_failing = 2s;

}  // namespace

struct Dialler::Attempt final : FrameReceiver {
    Attempt(Dialler& owner, Address where) : dialler(owner), address(std::move(where)) {}

    ~Attempt() override { hang_up(); }
    // By a reset: the peer may count it as our link already, and would take an orderly close for our end.
    void hang_up() {
        if (link && hello) link->close(CloseMode::hard);
        link.reset();
    }

    void on_frame(Frame frame) override { dialler.hear(*this, frame); }
    void on_closed(const Error& reason) override {
        dialler.retry(*this, hello ? Error{Errc::failed, "it refused our handshake"} : reason);
    }
    bool spent() const { return failures >= max_failures; }

    Dialler& dialler;
    Address address;
    std::unique_ptr<Timer> timer;
    std::unique_ptr<Link> link;
    handshake::Greeting greeting;
    std::optional<handshake::Hello> hello;
    unsigned failures = 0;
    Error last_failure{Errc::failed, "no answer"};
};

Dialler::Dialler(Loop& loop, Transport& transport, const Identity& self, PeerId peer,
                 const std::vector<Address>& addresses, Done done)
    : clock_(loop),
      transport_(transport),
      self_(self),
      peer_(peer),
      done_(std::move(done)),
      jitter_(number_of(self.peer) * 65537U + number_of(peer) + 1),
      no_address_(loop.timer([this] { give_up(); })) {
    Duration delay{};
    for (const Address& address : addresses) {
        Attempt& attempt = attempts_.emplace_back(*this, address);
        attempt.timer = loop.timer([this, &attempt] { start(attempt); });
        attempt.timer->start(delay);
        delay += head_start;
    }
    if (addresses.empty()) no_address_->start({});
}

Dialler::~Dialler() = default;

void Dialler::start(Attempt& attempt) {
    auto link = transport_.dial(attempt.address);
    if (!link) return retry(attempt, link.error());
    attempt.link = std::move(*link);
    attempt.link->attach(attempt, Limits{});
}

void Dialler::hear(Attempt& attempt, const Frame& frame) {
    if (attempt.hello) {
        const auto decision = handshake::check_answer(self_, attempt.greeting, *attempt.hello, frame);
        if (!decision) return retry(attempt, decision.error());
        if (*decision == handshake::Decision::welcome) return finish(std::move(attempt.link));
        if (*decision == handshake::Decision::crossed) return finish(fail(Errc::exists, "it is dialling us"));
        return finish(fail(Errc::left, "it has finished"));
    }

    const auto greeting = handshake::check_greeting(self_, peer_, frame);
    if (!greeting) return retry(attempt, greeting.error());
    // The peer must never have to choose between two of our links.
    for (Attempt& other : attempts_) {
        other.timer->cancel();
        if (&other != &attempt) other.link.reset();
    }
    attempt.greeting = *greeting;
    attempt.hello = handshake::introduce(self_, *greeting);
    attempt.link->send(frame_of(*attempt.hello), Priority::normal, {});
}

void Dialler::retry(Attempt& attempt, const Error& reason) {
    attempt.last_failure = reason;
    // Silence has already been waited out, and a version will not change.
    const bool final = reason.code == Errc::timed_out || reason.code == Errc::unsupported;
    attempt.failures = final ? max_failures : attempt.failures + 1;
    // A peer that greeted us is there, however slow it is.
    attempt.hang_up();
    const bool greeted = std::exchange(attempt.hello, {}).has_value();
    first_failure_ = greeted ? std::nullopt : std::optional(first_failure_.value_or(clock_.now()));
    const bool overdue = first_failure_ && clock_.now() - *first_failure_ >= longest_failing;
    const auto hopeless = [&](const Attempt& a) { return a.spent() || (overdue && a.failures > 0); };
    if (std::all_of(attempts_.begin(), attempts_.end(), hopeless)) return give_up();

    for (Attempt& idle : attempts_) {
        if (idle.link || idle.spent() || (idle.failures > 0 && idle.timer->running())) continue;
        const Duration pause = idle.failures == 0 ? Duration{} : first_pause * (1U << (idle.failures - 1));
        idle.timer->start(pause * static_cast<int>(50 + jitter_() % 100) / 100);
    }
}

void Dialler::give_up() {
    std::vector<std::string> reasons;
    for (const Attempt& attempt : attempts_) {
        if (reasons.size() < 3) reasons.push_back(printable(attempt.address, 60) + ": " + attempt.last_failure.message);
    }
    const bool refused = !attempts_.empty() && attempts_.front().last_failure.code == Errc::refused;
    finish(fail(refused ? Errc::refused : Errc::lost, "{}",
                attempts_.empty() ? "it has no address" : list_some(reasons, attempts_.size())));
}

void Dialler::finish(Result<std::unique_ptr<Link>> outcome) {
    attempts_.clear();
    std::exchange(done_, {})(std::move(outcome));
}

}  // namespace pmix_custom
