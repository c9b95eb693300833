#include "peer/acceptor.h"

namespace pmix_custom {

struct Acceptor::Stranger final : FrameReceiver {
    explicit Stranger(Acceptor& owner) : acceptor(owner) {}

    void on_frame(Frame frame) override { acceptor.hear(*this, frame); }
    void on_closed(const Error& reason) override {
        // A peer with several addresses hangs up on all but the fastest.
        if (reason.code == Errc::malformed || reason.code == Errc::too_large) {
            acceptor.refuse(*this, reason.message);
        } else {
            acceptor.strangers_.erase(place);
        }
    }

    Acceptor& acceptor;
    std::list<Stranger>::iterator place;
    std::unique_ptr<Link> link;
    handshake::Greeting greeting;
    TimePoint due;
    bool answered = false;
};

Acceptor::Acceptor(Loop& loop, const Identity& self, size_t max_strangers, Decide decide, Admit admit)
    : loop_(loop),
      self_(self),
      max_strangers_(max_strangers),
      decide_(std::move(decide)),
      admit_(std::move(admit)),
      timer_(loop.timer([this] { expire(); })) {}

Acceptor::~Acceptor() = default;

void Acceptor::greet(std::unique_ptr<Link> link) {
    if (strangers_.size() >= max_strangers_) refuse(strangers_.front(), "too many connections are waiting");
    Stranger& stranger = strangers_.emplace_back(*this);
    stranger.place = std::prev(strangers_.end());
    stranger.link = std::move(link);
    stranger.greeting = handshake::greet(self_);
    stranger.due = loop_.now() + deadline;
    if (!timer_->running()) timer_->start(deadline);

    stranger.link->attach(stranger, Limits{});
    stranger.link->send(frame_of(stranger.greeting), Priority::normal, {});
}

void Acceptor::hear(Stranger& stranger, const Frame& frame) {
    if (stranger.answered) return refuse(stranger, "it went on after our answer");
    const auto hello = handshake::check_hello(self_, stranger.greeting, frame);
    if (!hello) return refuse(stranger, hello.error().message);
    const auto decision = decide_(hello->peer, stranger.due - deadline);
    if (!decision) return refuse(stranger, decision.error().message);

    // Urgent, so that the peer's first urgent frame can't overtake it.
    stranger.link->send(frame_of(handshake::answer(self_, stranger.greeting, *hello, *decision)), Priority::urgent, {});
    if (*decision != handshake::Decision::welcome) {
        stranger.answered = true;
        stranger.link->close(CloseMode::soft);
        return;
    }
    auto link = std::move(stranger.link);
    strangers_.erase(stranger.place);
    admit_(hello->peer, std::move(link));
}

void Acceptor::refuse(Stranger& stranger, std::string_view why) {
    if (refusals_.admit()) log::info("refused a connection ({} so far): {}", refusals_.count(), why);
    stranger.link->close(CloseMode::hard);
    strangers_.erase(stranger.place);
}

void Acceptor::expire() {
    while (!strangers_.empty() && strangers_.front().due <= loop_.now()) {
        refuse(strangers_.front(), "it did not prove the secret in time");
    }
    if (!strangers_.empty()) timer_->start(strangers_.front().due - loop_.now());
}

}  // namespace pmix_custom
