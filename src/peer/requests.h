// Requests that await a reply, by tag. Each ends exactly once: by its reply, its deadline or its peer's end.
#pragma once

#include <map>
#include <memory>

#include "base/bytes.h"
#include "base/result.h"
#include "io/loop.h"
#include "protocol/peer_id.h"

namespace pmix_custom {

class Requests {
public:
    static constexpr size_t max_open = size_t{1} << 18U;

    // Deadlines are measured on `clock`, which may stand still while the job is suspended.
    Requests(Loop& loop, const Clock& clock, uint32_t last_tag = 0) : loop_(loop), clock_(clock), last_tag_(last_tag) {}

    // Returns a tag that is not in use, and never 0, which marks a notice. If too many are open, fails `done` instead.
    std::optional<uint32_t> open(PeerId peer, Duration timeout, Callback<Rope> done);

    // Does nothing for a request that has ended, or that went to another peer.
    void complete(PeerId peer, uint32_t tag, Result<Rope> outcome);
    void fail_all(PeerId peer, const Error& reason);

private:
    struct Request {
        TimePoint due;
        std::unique_ptr<Timer> timer;
        Callback<Rope> done;
    };

    void check_deadline(PeerId peer, uint32_t tag);

    Loop& loop_;
    const Clock& clock_;
    uint32_t last_tag_;
    std::map<std::pair<PeerId, uint32_t>, Request> open_;
};

}  // namespace pmix_custom
