// One entry of the peer table: the life of the link to one peer, through any number of connections.
#pragma once

#include "peer/frame_ledger.h"
#include "peer/opening.h"
#include "peer/peer_table.h"
#include "protocol/timing.h"

namespace pmix_custom {

class PeerTable::Peer final : private FrameReceiver {
public:
    enum class State : uint8_t {
        idle,
        locating,
        dialling,
        pausing,  // between two dials, or until the peer dials us
        linked,
        gone,
    };

    Peer(PeerTable& table, PeerId id);

    void send(FrameLedger::Outgoing outgoing);
    void connect();
    void keep_in_touch();
    // Takes a connection that has passed the handshake, in place of any other.
    void establish(std::unique_ptr<Link> link);
    void say_goodbye();
    // Ends the link for good. part() also tells the table's recipient.
    void close(const Error& reason);
    void part(const Error& reason);

    State state() const { return state_; }
    const Error& end_reason() const { return end_; }
    const std::optional<Outage>& outage() const { return outage_; }
    TimePoint linked_at() const { return linked_at_; }
    LinkStatus status() const;

private:
    void on_frame(Frame frame) override;
    void on_closed(const Error& reason) override;

    void become(State next);
    void locate();
    void dial();
    void dial_failed(const Error& reason);
    void note_failure(const Error& reason, bool stalls);
    void note_break(const Error& reason);
    void on_confirmation(linking::Counts received);
    void on_echo(linking::Echo echo);
    void pause();
    bool needs_link() const;
    void transmit();
    void confirm();
    void hang_up();

    PeerTable& table_;
    const Options& options_;
    PeerId id_;
    State state_ = State::idle;
    Error end_;
    FrameLedger ledger_;

    std::optional<std::vector<Address>> addresses_;
    bool asking_locator_ = false;
    bool doubts_dial_ = false;  // the locator has been asked again during this one
    std::unique_ptr<Dialler> dialler_;
    Duration next_pause_ = timing::first_redial_pause;
    std::unique_ptr<Timer> pause_timer_;
    std::optional<Outage> outage_;
    bool closed_in_order_ = false;  // the last connection was, by the peer

    std::unique_ptr<Timer> confirm_timer_;
    TimePoint wanted_at_;
    TimePoint linked_at_;
    TimePoint owed_since_;  // when the peer last confirmed a frame, or we began to keep one
    bool transmitting_ = false;
    bool said_goodbye_ = false;
    uint64_t sent_bytes_ = 0;
    uint64_t received_bytes_ = 0;
    std::unique_ptr<Link> link_;
};

}  // namespace pmix_custom
