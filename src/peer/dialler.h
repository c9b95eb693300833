// Gets one authenticated link to a peer. It tries the addresses in turn, but starts the next before a silent one has
// timed out; the first at which the right node greets us is used. Failures are retried a few times, with back-off.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "io/loop.h"
#include "peer/handshake.h"
#include "transport/link.h"

namespace pmix_custom {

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
