// Packets are plain messages, between buffers of a pool. Blocks are tagged ones, between their own buffers.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <set>

#include "transport/fabric/fabric.h"
#include "transport/module.h"
#include "transport/ofi/endpoint.h"

namespace pmix_custom::ofi {

class OfiFabric final : public fabric::Fabric {
public:
    static Result<std::unique_ptr<Fabric>> open(const TransportRequest& request);
    static Result<std::unique_ptr<Fabric>> open_on(Handle<fi_info> provider, const TransportRequest& request);
    ~OfiFabric() override;

    std::string scheme() const override;
    std::string name() const override { return endpoint_->name(); }
    size_t max_block_bytes() const override { return endpoint_->provider().ep_attr->max_msg_size; }

    Result<fabric::RouteId> connect(std::string_view name) override;
    void disconnect(fabric::RouteId route) override;

    void send_packet(fabric::RouteId route, std::string packet) override;
    void send_block(fabric::RouteId route, fabric::BlockTag tag, Bytes block, Callback<> done) override;
    void expect_block(fabric::BlockTag tag, fabric::Landing landing, Callback<> done) override;
    void forget_block(fabric::BlockTag tag) override;

    fabric::Events poll() override;
    int descriptor() const override { return endpoint_->descriptor(); }
    fabric::NextPoll prepare_to_sleep() override;

private:
    // An operation is in one list at a time, and moves between them without moving in memory.
    struct Operation;
    using Operations = std::list<Operation>;

    struct Operation {
        enum class Kind : uint8_t { send_packet, send_block, receive_packet, receive_block };

        // A provider with FI_CONTEXT or FI_CONTEXT2 scribbles on the first part.
        struct Context {
            fi_context2 scratch;
            Operation* operation;
        };

        Kind kind{};
        Context context{};
        Operations::iterator place;
        fabric::RouteId route = 0;
        Endpoint::Peer peer;
        fabric::BlockTag tag = 0;
        std::string packet;  // until it has a slot
        PacketPool::Slot slot{nullptr, {}};
        Bytes block;
        fabric::Landing landing;
        Handle<fid_mr> region;
        Callback<> done;
        bool posted = false;
    };

    struct Route {
        Endpoint::Peer peer;
        Operations backlog;  // sends that the provider has not taken yet
        size_t posted_packets = 0;
        TimePoint stalled_since;
        TimePoint next_try;
    };

    // How many operations the provider may hold.
    struct Quotas {
        size_t sends = 0;
        size_t packets_to_one_peer = 0;  // so that a dead peer can't keep all the buffers
        size_t packet_receives = 0;
        size_t block_receives = 0;

        static Quotas of(const fi_info& provider);
    };

    OfiFabric(std::unique_ptr<Endpoint> endpoint, Quotas quotas, Duration link_timeout);

    static Operation& begin(Operations& list, Operation::Kind kind);
    ssize_t post(Operation& operation, Operations& from);
    ssize_t hand_over(Operation& operation);

    void submit(fabric::RouteId id, Route& route);
    void post_sends(fabric::RouteId id, Route& route);
    void retry_sends(bool room_was_made);
    void break_route(fabric::RouteId id, Error reason);
    void post_receives();
    void end_block_receive(Operation& operation, Result<> outcome);
    void cancel_forgotten();

    void complete(void* context, size_t bytes, Result<> outcome);
    void complete_with_error();

    // The endpoint is closed first of all, by the destructor, and its domain last.
    std::unique_ptr<Endpoint> endpoint_;
    Quotas quotas_;
    Duration link_timeout_;
    uint64_t tag_mask_;
    PacketPool pool_;

    std::map<fabric::RouteId, Route> routes_;
    fabric::RouteId last_route_ = 0;
    std::set<fabric::RouteId> stalled_;  // those with a backlog

    Operations posted_;
    Operations idle_packet_receives_;
    Operations waiting_block_receives_;
    size_t posted_sends_ = 0;
    size_t posted_block_receives_ = 0;
    std::map<fabric::BlockTag, Operation*> expected_;
    std::deque<std::pair<TimePoint, fabric::BlockTag>> forgotten_;  // and when to cancel each
    fabric::Events events_;
};

}  // namespace pmix_custom::ofi
