#include "peer/peer.h"

#include <algorithm>

#include "base/log.h"

namespace pmix_custom {
namespace {

// A receiver confirms this much without delay, so that a busy sender keeps little more than is in flight.
constexpr size_t confirm_from_frames = 64;
constexpr size_t confirm_from_bytes = size_t{256} << 10U;

template <class Message>
bool holds(const Frame& frame) {
    return frame.type == static_cast<uint16_t>(Message::type);
}

}  // namespace

PeerTable::Peer::Peer(PeerTable& table, PeerId id)
    : table_(table),
      options_(table.options_),
      id_(id),
      pause_timer_(table.loop_.timer([this] {
          if (options_.locate) return dial();
          part({Errc::lost, "the connection was closed"});
      })),
      confirm_timer_(table.loop_.timer([this] { confirm(); })),
      wanted_at_(table.loop_.now()) {}

void PeerTable::Peer::become(State next) {
    const auto engaged = [this] { return state_ != State::idle && state_ != State::gone ? 1 : 0; };
    table_.engaged_ -= engaged();
    state_ = next;
    table_.engaged_ += engaged();
    if (next != State::dialling) dialler_.reset();
    if (next != State::pausing) pause_timer_->cancel();
}

void PeerTable::Peer::send(FrameLedger::Outgoing outgoing) {
    // During an outage a send completes at once, so that no sender is held up. The frame is kept until the peer has it.
    const Callback<> early = outage_ ? std::exchange(outgoing.done, {}) : Callback<>();
    if (ledger_.kept_frames() == 0) owed_since_ = table_.loop_.now();
    ledger_.keep(std::move(outgoing));
    if (ledger_.kept_bytes() > options_.limits.max_queued_bytes) {
        // The recipient must not be called from inside send().
        const Error overflow{Errc::lost, "too much is waiting for the connection"};
        table_.loop_.defer(table_.lifetime_.guard([this, overflow] {
            if (table_.recipient_ != nullptr) table_.recipient_->on_gone(id_, overflow);
        }));
        close(overflow);
        if (early) early(Failure(overflow));
        return;
    }
    if (link_) {
        transmit();
    } else {
        connect();
    }
    if (early) early({});
}

// A completion may send more, which queues behind the rest, or may drop the peer.
void PeerTable::Peer::transmit() {
    if (std::exchange(transmitting_, true)) return;
    while (link_) {
        auto next = ledger_.next();
        if (!next) break;
        sent_bytes_ += next->frame.payload.size();
        if (options_.dialling == Dialling::once) {
            ledger_.forget_sent();
        } else if (next->done) {
            next->done = [this, done = std::move(next->done)](const Result<>& sent) {
                done(!sent && state_ == State::gone ? Result<>(Failure(end_)) : Result<>());
            };
        }
        link_->send(next->frame, next->priority, std::move(next->done));
    }
    transmitting_ = false;
    if (link_ && said_goodbye_) link_->close(CloseMode::soft);
}

void PeerTable::Peer::connect() {
    if (state_ != State::idle || !options_.locate) return;
    become(State::locating);
    // The locator may answer at once, and the recipient must not be called from inside send().
    table_.loop_.defer(table_.lifetime_.guard([this] {
        if (state_ == State::locating) addresses_ ? dial() : locate();
    }));
}

void PeerTable::Peer::keep_in_touch() {
    // A peer that leaves during a dial may never answer it, and only the locator knows.
    if (state_ == State::dialling && !std::exchange(doubts_dial_, true)) locate();
    if (!link_) return connect();
    if (!confirm_timer_->running()) confirm_timer_->start(options_.link_timeout);
}

// The locator is asked again after each failed dial, since the peer may have gone meanwhile.
void PeerTable::Peer::locate() {
    if (std::exchange(asking_locator_, true)) return;
    options_.locate(id_, table_.lifetime_.guard([this](Result<std::vector<Address>> found) {
        asking_locator_ = false;
        // A connection may still hold the peer's last frames.
        if (link_ || state_ == State::gone) return;
        // A peer that has given up on a link that stalls has left with frames that it owed us.
        if (!found && outage_ && outage_->stalls && outage_->has_held_up({}, options_.link_timeout))
            return part({Errc::lost, outage_->reason});
        if (!found) return part({found.error().code == Errc::left ? Errc::left : Errc::lost, found.error().message});
        addresses_ = std::move(*found);
        if (state_ == State::locating) dial();
    }));
}

void PeerTable::Peer::dial() {
    if (!addresses_) {
        become(State::locating);
        return locate();
    }
    become(State::dialling);
    doubts_dial_ = false;
    dialler_ = std::make_unique<Dialler>(table_.loop_, table_.transport_, options_.self, id_, *addresses_,
                                         [this](Result<std::unique_ptr<Link>> link) {
                                             if (!link) return dial_failed(link.error());
                                             establish(std::move(*link));
                                         });
}

void PeerTable::Peer::dial_failed(const Error& reason) {
    if (reason.code == Errc::left) return part(reason);
    if (reason.code == Errc::exists) return pause();

    // The peer no longer listens, so nobody misses our last frames.
    if (said_goodbye_ && reason.code == Errc::refused) return part({Errc::left, "we have finished"});
    const bool has_died = closed_in_order_ && options_.dialling == Dialling::always;
    if (options_.dialling == Dialling::once || has_died) return part({Errc::lost, reason.message});

    note_failure(reason, false);
    if (needs_link()) {
        pause();
    } else {
        become(State::idle);
    }
    table_.check_left();
    for (const Callback<>& done : ledger_.take_completions()) done({});
    if (state_ != State::gone) locate();
}

void PeerTable::Peer::note_failure(const Error& reason, bool stalls) {
    const TimePoint now = table_.loop_.now();
    // After a longer gap than a failing dial takes, we don't know that it is still the same outage.
    if (!outage_ || now - outage_->last_failure > options_.link_timeout + 10s) outage_ = Outage{now, now, {}};
    outage_->last_failure = now;
    outage_->reason = stalls ? "it connects but delivers nothing, as with a wrong MTU" : reason.message;
    outage_->stalls = stalls;
}

// One break proves no outage yet. But if there is one, it began when the connection fell silent.
void PeerTable::Peer::note_break(const Error& reason) {
    if (outage_) return note_failure(reason, true);
    const TimePoint began = table_.loop_.now() - (reason.code == Errc::timed_out ? options_.link_timeout : Duration());
    outage_ = Outage{began, began, reason.message};
}

void PeerTable::Peer::pause() {
    become(State::pausing);
    pause_timer_->start(next_pause_);
    next_pause_ = std::min(2 * next_pause_, timing::longest_redial_pause);
}

// A peer that misses only our goodbye learns of our end from its locator.
bool PeerTable::Peer::needs_link() const {
    return options_.dialling == Dialling::always || ledger_.kept_frames() > (said_goodbye_ ? 1U : 0U);
}

void PeerTable::Peer::establish(std::unique_ptr<Link> link) {
    if (link_) note_break({Errc::failed, "the peer has given the connection up"});
    hang_up();
    if (state_ == State::gone) return;
    become(State::linked);
    linked_at_ = table_.loop_.now();
    if (!outage_ && log::enabled(log::Level::debug))
        log::debug("connected to {} in {:.1f} ms", options_.name_of(id_), milliseconds(linked_at_ - wanted_at_));
    closed_in_order_ = false;

    link_ = std::move(link);
    link_->attach(*this, options_.limits);
    if (const auto resume = ledger_.new_connection()) link_->send(frame_of(*resume), Priority::urgent, {});
    if (table_.linger_) say_goodbye();
    transmit();
    if (link_ && outage_) link_->send(frame_of(linking::Echo{}), Priority::normal, {});
}

// The connection ends by a reset, because an orderly close would tell the peer that this process has ended.
void PeerTable::Peer::hang_up() {
    confirm_timer_->cancel();
    if (const std::unique_ptr<Link> old = std::move(link_)) old->close(CloseMode::hard);
}

void PeerTable::Peer::on_frame(Frame frame) {
    if (holds<linking::Received>(frame)) {
        const auto received = message_in<linking::Received>(frame);
        return received ? on_confirmation(*received) : part({Errc::lost, "it sent a malformed confirmation"});
    }
    if (holds<linking::Echo>(frame)) {
        const auto echo = message_in<linking::Echo>(frame);
        return echo ? on_echo(*echo) : part({Errc::lost, "it sent a malformed echo"});
    }
    if (holds<linking::Resume>(frame)) {
        const auto resume = message_in<linking::Resume>(frame);
        if (!resume || !ledger_.resume_at(*resume)) part({Errc::lost, "it resumed after frames that never came"});
        return;
    }

    const bool is_new = ledger_.admit(frame);
    if (holds<linking::Goodbye>(frame)) return part({Errc::left, "it has finished"});
    if (options_.dialling != Dialling::once) {
        if (ledger_.unconfirmed_frames() >= confirm_from_frames ||
            ledger_.unconfirmed_bytes() >= std::min(confirm_from_bytes, options_.limits.max_queued_bytes / 4)) {
            confirm();
        } else if (ledger_.unconfirmed_frames() == 1 || !confirm_timer_->running()) {
            confirm_timer_->start(timing::confirm_frames);
        }
    }
    if (!is_new) return;
    received_bytes_ += frame.payload.size();
    if (table_.recipient_ != nullptr) table_.recipient_->on_frame(id_, std::move(frame));
}

void PeerTable::Peer::on_confirmation(linking::Counts received) {
    const size_t kept = ledger_.kept_frames();
    ledger_.confirm(received);
    if (ledger_.kept_frames() < kept) owed_since_ = table_.loop_.now();
}

void PeerTable::Peer::on_echo(linking::Echo echo) {
    if (!echo.is_answer) return link_->send(frame_of(linking::Echo{true}), Priority::normal, {});
    if (!outage_) return;
    owed_since_ = table_.loop_.now();
    log::info("connected to {} again after {:.1f} s", options_.name_of(id_),
              milliseconds(owed_since_ - outage_->since) / 1000);
    outage_.reset();
    next_pause_ = timing::first_redial_pause;
}

void PeerTable::Peer::confirm() {
    confirm_timer_->cancel();
    if (link_) link_->send(frame_of(ledger_.confirmation()), Priority::urgent, {});
}

void PeerTable::Peer::on_closed(const Error& reason) {
    closed_in_order_ = reason.code == Errc::closed;
    const bool once = options_.dialling == Dialling::once;
    if (said_goodbye_ && (closed_in_order_ || once)) return part({Errc::left, "we have finished"});
    if (once || reason.code == Errc::malformed || reason.code == Errc::too_large) {
        return part({Errc::lost, reason.message});
    }

    if (!said_goodbye_) log::info("the connection to {} broke: {}", options_.name_of(id_), reason.message);
    hang_up();
    note_break(reason);
    if (closed_in_order_) next_pause_ = timing::first_redial_pause;

    if (options_.locate && needs_link()) {
        pause();
    } else if (!options_.locate && closed_in_order_ && !table_.linger_) {
        become(State::pausing);
        pause_timer_->start(timing::return_after_close);
    } else {
        become(State::idle);
    }
    table_.check_left();
    if (table_.on_break_) table_.on_break_();
}

void PeerTable::Peer::say_goodbye() {
    if (state_ == State::gone || state_ == State::idle || said_goodbye_) return;
    // A dial that has begun is finished first: the other side may already count it as a link.
    const bool begun = state_ == State::linked || state_ == State::dialling;
    if (!begun && !(options_.locate && needs_link())) return become(State::idle);
    said_goodbye_ = true;
    send({frame_of(linking::Goodbye{}), Priority::normal, {}});
}

void PeerTable::Peer::close(const Error& reason) {
    end_ = reason;
    become(State::gone);
    outage_.reset();
    confirm_timer_->cancel();
    link_.reset();
    for (const Callback<>& done : std::exchange(ledger_, {}).take_completions()) done(Failure(reason));
    table_.check_left();
}

void PeerTable::Peer::part(const Error& reason) {
    if (state_ == State::gone) return;
    // Only a peer that has left gets an orderly close, which says that we have all its frames.
    if (reason.code != Errc::left) {
        end_ = reason;
        become(State::gone);
        hang_up();
    }
    close(reason);
    if (table_.recipient_ != nullptr) table_.recipient_->on_gone(id_, end_);
}

LinkStatus PeerTable::Peer::status() const {
    using Shown = LinkStatus::State;
    Shown shown = state_ == State::linked ? Shown::connected : state_ == State::idle ? Shown::idle : Shown::connecting;
    const bool is_overdue =
        link_ && ledger_.kept_frames() > 0 && table_.loop_.now() - owed_since_ > timing::stalled_link;
    if (is_overdue || (outage_ && outage_->stalls && state_ != State::idle)) shown = Shown::stalled;
    if (state_ == State::gone) shown = end_.code == Errc::left ? Shown::left : Shown::lost;
    return {id_, shown, link_ ? link_->queued_bytes() : ledger_.kept_bytes(), sent_bytes_, received_bytes_};
}

}  // namespace pmix_custom
