#include "peer/opening.h"

#include <algorithm>

#include "base/text.h"

namespace pmix_custom::handshake {
namespace {

// What a proof covers: the message that carries it, both names and both challenges. So a proof is good for no other
// handshake.
Bytes statement(MessageType carrier, const Greeting& greeting, const Hello& hello, Decision decision = {}) {
    wire::Writer writer;
    writer.put(carrier);
    writer.put(greeting);
    writer.put(hello.peer);
    writer.put(hello.nonce);
    writer.put(decision);
    return std::move(writer).finish().flatten();
}

template <class Message>
Result<Message> opening_in(const Frame& frame, const Identity& self) {
    wire::Reader reader(frame.payload.flatten());
    const auto version = reader.read<uint16_t>();
    if (frame.type == static_cast<uint16_t>(Message::type) && reader.good() && version != protocol_version) {
        return fail(Errc::unsupported, "it speaks protocol version {}, and we speak {}", version, protocol_version);
    }
    auto message = message_in<Message>(frame);
    if (message && message->step != self.step) {
        return fail(Errc::refused, "it belongs to step {}", to_string(message->step));
    }
    return message;
}

Failure wrong_secret() {
    return fail(Errc::refused, "it does not know this step's secret");
}

}  // namespace

Greeting greet(const Identity& self) {
    return {protocol_version, self.step, self.peer, crypto::random_nonce()};
}

Result<Hello> check_hello(const Identity& self, const Greeting& sent, const Frame& received) {
    auto hello = opening_in<Hello>(received, self);
    if (hello && !crypto::verify(self.secret, statement(Hello::type, sent, *hello).view(), hello->proof)) {
        return wrong_secret();
    }
    return hello;
}

Answer answer(const Identity& self, const Greeting& sent, const Hello& received, Decision decision) {
    return {decision, crypto::prove(self.secret, statement(Answer::type, sent, received, decision).view())};
}

Result<Greeting> check_greeting(const Identity& self, PeerId expected, const Frame& received) {
    auto greeting = opening_in<Greeting>(received, self);
    if (greeting && greeting->peer != expected) return fail(Errc::refused, "another node answers there");
    return greeting;
}

Hello introduce(const Identity& self, const Greeting& received) {
    Hello hello{protocol_version, self.step, self.peer, crypto::random_nonce(), {}};
    hello.proof = crypto::prove(self.secret, statement(Hello::type, received, hello).view());
    return hello;
}

Result<Decision> check_answer(const Identity& self, const Greeting& greeting, const Hello& sent,
                              const Frame& received) {
    const auto reply = message_in<Answer>(received);
    if (!reply) return failure_of(reply);
    if (!crypto::verify(self.secret, statement(Answer::type, greeting, sent, reply->decision).view(), reply->proof)) {
        return wrong_secret();
    }
    return reply->decision;
}

}  // namespace pmix_custom::handshake

namespace pmix_custom {
namespace {

constexpr Duration head_start = 250ms;
constexpr Duration first_pause = 10ms;
constexpr unsigned max_failures = 8;  // about a second of pauses in all

// A firewall's rejections are rate-limited, so each failure to connect can take a second.
constexpr Duration longest_failing = 2s;

}  // namespace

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

    // The answer is urgent, so that the peer's first urgent frame can't overtake it.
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

struct Dialler::Attempt final : FrameReceiver {
    Attempt(Dialler& owner, Address where) : dialler(owner), address(std::move(where)) {}

    ~Attempt() override { hang_up(); }
    // The link ends by a reset, since the peer may count it as ours already, and would take an orderly close for our
    // end.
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
    // Two failures are not retried: a silence has been waited out already, and a version will not change.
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
