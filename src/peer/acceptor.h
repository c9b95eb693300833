// Holds incoming links until they prove the secret. A stranger costs one small object and a short deadline, and
// when there are too many the oldest goes: a true peer answers within a round trip, and would dial again anyway.
#pragma once

#include <functional>
#include <list>
#include <memory>

#include "base/log.h"
#include "io/loop.h"
#include "peer/handshake.h"
#include "transport/link.h"

namespace pmix_custom {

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

}  // namespace pmix_custom
