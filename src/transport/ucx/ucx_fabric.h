// Packets are eager active messages. Blocks are rendezvous ones, which UCX moves from buffer to buffer.
#pragma once

#include <list>
#include <map>

#include "transport/fabric/fabric.h"
#include "transport/ucx/worker.h"

namespace pmix_custom::ucx {

class UcxFabric final : public fabric::Fabric {
public:
    static Result<std::unique_ptr<Fabric>> open(const TransportRequest& request);
    ~UcxFabric() override;

    std::string scheme() const override { return "ucx"; }
    std::string name() const override { return worker_.address; }
    size_t max_block_bytes() const override { return SIZE_MAX; }

    Result<fabric::RouteId> connect(std::string_view name) override;
    void disconnect(fabric::RouteId route) override;

    void send_packet(fabric::RouteId route, std::string packet) override;
    void send_block(fabric::RouteId route, fabric::BlockTag tag, Bytes block, Callback<> done) override;
    void expect_block(fabric::BlockTag tag, fabric::Landing landing, Callback<> done) override;
    void forget_block(fabric::BlockTag tag) override { expected_.erase(tag); }

    fabric::Events poll() override;
    int descriptor() const override { return worker_.descriptor; }
    fabric::NextPoll prepare_to_sleep() override;

private:
    struct Route {
        UcxFabric* fabric = nullptr;
        fabric::RouteId id = 0;
        ucp_ep_h endpoint = nullptr;
    };

    // A request, and the memory that UCX uses until it ends.
    struct Operation {
        UcxFabric* fabric = nullptr;
        std::list<Operation>::iterator place;
        fabric::RouteId route = 0;  // broken if this fails; 0 for none
        std::string copied;         // a packet, or the tag of a block
        Bytes block;
        fabric::Landing landing;
        Callback<> done;
    };

    struct Expected {
        fabric::Landing landing;
        Callback<> done;
    };

    explicit UcxFabric(Worker worker) : worker_(std::move(worker)) {}

    Result<> listen(unsigned id, ucp_am_recv_callback_t handler);
    Operation& begin(fabric::RouteId route);
    void track(Operation& operation, ucs_status_ptr_t request);
    void finish(Operation& operation, ucs_status_t status);
    void settle(TimePoint deadline);

    // UCX calls these, from inside its progress.
    static ucs_status_t on_packet(void* self, const void* header, size_t header_bytes, void* data, size_t bytes,
                                  const ucp_am_recv_param_t* param) noexcept;
    static ucs_status_t on_block(void* self, const void* header, size_t header_bytes, void* data, size_t bytes,
                                 const ucp_am_recv_param_t* param) noexcept;
    static void on_done(void* request, ucs_status_t status, void* operation) noexcept;
    static void on_broken(void* route, ucp_ep_h endpoint, ucs_status_t status) noexcept;
    static ucp_request_param_t parameters_for(Operation& operation);

    std::map<fabric::RouteId, Route> routes_;
    fabric::RouteId last_route_ = 0;
    std::list<Operation> operations_;
    std::map<fabric::BlockTag, Expected> expected_;
    fabric::Events events_;
    Worker worker_;  // last, so that it goes first: it may call back until then
};

}  // namespace pmix_custom::ucx
