// One end's account of a link's frames, so that a new connection can go on where the last one broke.
//
// The sender keeps each frame until the receiver confirms it. On a new connection it sends all that it has kept, and
// the receiver skips those that it has seen. So neither waits for the other, and they need not agree on whether the
// last connection was ever made.
#pragma once

#include <deque>
#include <vector>

#include "protocol/link.h"

namespace pmix_custom {

class FrameLedger {
public:
    struct Outgoing {
        Frame frame;
        Priority priority = Priority::normal;
        Callback<> done;
    };

    // Sending
    void keep(Outgoing outgoing);
    // The next frame that this connection has not been given, with its completion if that has yet to run.
    std::optional<Outgoing> next();
    void confirm(linking::Counts received);
    // Drops the frames that have been sent, for a link that is never resumed.
    void forget_sent();
    // The completions that no connection has been given.
    std::vector<Callback<>> take_completions();
    size_t kept_frames() const { return kept_.size(); }
    size_t kept_bytes() const { return kept_bytes_; }

    // Starts both directions afresh. Returns what the other end must be told first, if anything.
    std::optional<linking::Resume> new_connection();

    // Begins to receive on a new connection. False if the peer would skip frames that we never got.
    bool resume_at(linking::Counts position);
    // False for a frame that has been here before.
    bool admit(const Frame& frame);
    size_t unconfirmed_frames() const { return unconfirmed_frames_; }
    size_t unconfirmed_bytes() const { return unconfirmed_bytes_; }
    linking::Received confirmation();

private:
    void forget_first();

    std::deque<Outgoing> kept_;
    size_t kept_bytes_ = 0;
    size_t given_ = 0;  // of kept_, to this connection
    linking::Counts forgotten_;

    linking::Counts received_;
    linking::Counts position_;  // of this connection's next frames
    size_t unconfirmed_frames_ = 0;
    size_t unconfirmed_bytes_ = 0;
};

}  // namespace pmix_custom
