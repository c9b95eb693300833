// Opening a link: the handshake, and the two ends that make it.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "base/log.h"
#include "io/loop.h"
#include "protocol/link.h"
#include "transport/link.h"

namespace pmix_custom {

// Makes and checks the three frames of protocol/link.h.
struct Identity {
    StepId step;
    PeerId peer{};
    crypto::Secret secret{};
};

namespace handshake {

// The acceptor's side.
Greeting greet(const Identity& self);
Result<Hello> check_hello(const Identity& self, const Greeting& sent, const Frame& received);
Answer answer(const Identity& self, const Greeting& sent, const Hello& received, Decision decision);

// The dialler's side. The error is `unsupported` for another protocol version.
Result<Greeting> check_greeting(const Identity& self, PeerId expected, const Frame& received);
Hello introduce(const Identity& self, const Greeting& received);
Result<Decision> check_answer(const Identity& self, const Greeting& greeting, const Hello& sent, const Frame& received);

}  // namespace handshake

// Holds incoming links until they prove the secret. A stranger costs one small object and a short deadline, and
// when there are too many the oldest goes: a true peer answers within a round trip, and would dial again anyway.
class Acceptor {
public:
    static constexpr Duration deadline = 5s;

    using Decide = std::function<Result<handshake::Decision>(PeerId, TimePoint greeted)>;
    using Admit = std::function<void(PeerId, std::unique_ptr<Link>)>;  // must attach the link or destroy it

    Acceptor(Loop& loop, const Identity& self, size_t max_strangers, Decide decide, Admit admit);
    ~Acceptor();

    void greet(std::unique_ptr<Link> link);

private:
    struct Stranger;

    void hear(Stranger& stranger, const Frame& frame);
    void refuse(Stranger& stranger, std::string_view why);
    void expire();

    Loop& loop_;
    Identity self_;
    size_t max_strangers_;
    Decide decide_;
    Admit admit_;
    std::list<Stranger> strangers_;  // oldest first
    std::unique_ptr<Timer> timer_;
    log::Throttle refusals_;
};

// Gets one authenticated link to a peer. It tries the addresses in turn, but starts the next before a silent one has
// timed out; the first at which the right node greets us is used. Failures are retried a few times, with back-off.
class Dialler {
public:
    // Runs from the loop, and may destroy the dialler. It must attach the link or destroy it.
    // The error is `exists` if the peer's own dial won, `left` if the peer is leaving, `refused` if it is not at its
    // best address, and otherwise `lost`. A peer that is reachable is waited for, however slow it is to answer.
    using Done = Callback<std::unique_ptr<Link>>;

    Dialler(Loop& loop, Transport& transport, const Identity& self, PeerId peer, const std::vector<Address>& addresses,
            Done done);
    ~Dialler();

private:
    struct Attempt;

    void start(Attempt& attempt);
    void hear(Attempt& attempt, const Frame& frame);
    void retry(Attempt& attempt, const Error& reason);
    void give_up();
    void finish(Result<std::unique_ptr<Link>> outcome);

    const Clock& clock_;
    Transport& transport_;
    Identity self_;
    PeerId peer_;
    Done done_;
    std::minstd_rand jitter_;
    std::list<Attempt> attempts_;
    std::optional<TimePoint> first_failure_;
    std::unique_ptr<Timer> no_address_;
};

}  // namespace pmix_custom
