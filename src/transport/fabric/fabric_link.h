// One link among the many that share a fabric. packet.h describes what it says.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "base/callbacks.h"
#include "io/loop.h"
#include "transport/fabric/inbox.h"
#include "transport/fabric/outbox.h"
#include "transport/link.h"

namespace pmix_custom::fabric {

class FabricTransport;

class FabricLink final : public Link {
public:
    FabricLink(FabricTransport& transport, LinkId id, RouteId route);
    ~FabricLink() override;  // NOLINT(bugprone-exception-escape): only use from another thread throws

    void attach(FrameReceiver& receiver, Limits limits) override;
    void send(const Frame& frame, Priority priority, Callback<> done) override;
    void close(CloseMode mode) override;
    size_t queued_bytes() const override { return outbox_.bytes(); }

    RouteId route() const { return route_; }

    // The transport calls these. They run callbacks, which may destroy the link.
    void hear(Packet packet);
    void break_off(Error reason);  // the receiver first gets the frames that have arrived

private:
    void post(Draft draft);
    void post(PacketHeader::Kind kind) { post(Draft(kind)); }
    void flush();
    void send_finish();
    void send_block(uint64_t sequence, BlockTag tag);

    void advance();
    void receive();
    void expect_block(Inbox::Offer offer);
    void grant_credit();

    bool owed_an_answer() const;
    void keep_watch();
    void check_silence();

    void let_go(bool orderly);
    void end(Error reason);

    FabricTransport& transport_;
    LinkId id_;
    RouteId route_;
    FrameReceiver* receiver_ = nullptr;
    Limits limits_;

    Outbox outbox_;
    uint64_t sent_ = 0;          // numbered packets
    uint64_t acknowledged_ = 0;  // of those
    uint64_t may_send_ = 0;      // in all; 0 until the peer has answered
    Inbox inbox_;
    uint64_t granted_ = 0;                   // the peer's may_send_
    std::map<uint64_t, BlockTag> expected_;  // by their offers' numbers

    std::unique_ptr<Timer> watch_;
    bool watching_ = false;
    Duration silence_{};

    std::optional<Error> error_;  // the first, which every later send gets too
    bool closing_ = false;
    bool finished_ = false;  // we have sent our finish
    bool ended_ = false;
    Lifetime lifetime_;
};

}  // namespace pmix_custom::fabric
