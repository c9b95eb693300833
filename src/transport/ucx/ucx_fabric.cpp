#include "transport/ucx/ucx_fabric.h"

#include <thread>

#include "base/wire.h"
#include "transport/fabric/fabric_transport.h"

namespace pmix_custom::ucx {
namespace {

using fabric::BlockTag;
using fabric::RouteId;

// Active message ids.
constexpr unsigned packet_message = 0;
constexpr unsigned block_message = 1;

constexpr std::string_view connection_failed = "the UCX connection failed";

bool is_rendezvous(const ucp_am_recv_param_t* param) {
    return (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
}

void set_flags(ucp_request_param_t& parameters, uint32_t flags) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = flags;
}

}  // namespace

Result<std::unique_ptr<fabric::Fabric>> UcxFabric::open(const TransportRequest& request) {
    auto worker = Worker::open(request);
    if (!worker) return failure_of(worker);
    std::unique_ptr<UcxFabric> opened(new UcxFabric(std::move(*worker)));
    if (auto ok = opened->listen(packet_message, on_packet); !ok) return failure_of(ok);
    if (auto ok = opened->listen(block_message, on_block); !ok) return failure_of(ok);
    return opened;
}

UcxFabric::~UcxFabric() {
    // A send that UCX calls complete may still be in its buffers.
    expected_.clear();
    Operation& flush = begin(0);
    const ucp_request_param_t parameters = parameters_for(flush);
    track(flush, ucp_worker_flush_nbx(worker_.handle.get(), &parameters));
    settle(from_now(farewell));

    while (!routes_.empty()) UcxFabric::disconnect(routes_.begin()->first);
    settle(from_now(farewell));
}

void UcxFabric::settle(TimePoint deadline) {
    while (!operations_.empty() && from_now(0s) < deadline) {
        if (ucp_worker_progress(worker_.handle.get()) == 0) std::this_thread::sleep_for(100us);
        events_ = {};
    }
}

Result<> UcxFabric::listen(unsigned id, ucp_am_recv_callback_t handler) {
    ucp_am_handler_param_t parameters{};
    parameters.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                            UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
    parameters.id = id;
    parameters.flags = UCP_AM_FLAG_WHOLE_MSG;
    parameters.cb = handler;
    parameters.arg = this;
    const auto status = ucp_worker_set_am_recv_handler(worker_.handle.get(), &parameters);
    if (status != UCS_OK) return ucx_failure("UCX can't receive active messages", status);
    return {};
}

Result<RouteId> UcxFabric::connect(std::string_view name) {
    const RouteId id = ++last_route_;
    Route& route = routes_[id] = {this, id};

    // UCX takes an address without its length, so make one that was cut short end in memory of ours.
    std::string address(name);
    address.resize(name.size() + fabric::max_packet_bytes);

    ucp_ep_params_t parameters{};
    parameters.field_mask =
        UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER;
    parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
    parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    parameters.err_handler = {on_broken, &route};
    const auto status = ucp_ep_create(worker_.handle.get(), &parameters, &route.endpoint);
    if (status == UCS_OK) return id;
    routes_.erase(id);
    return ucx_failure("UCX can't connect", status);
}

void UcxFabric::disconnect(RouteId route) {
    const auto found = routes_.find(route);
    if (found == routes_.end()) return;
    Operation& operation = begin(0);
    ucp_request_param_t parameters = parameters_for(operation);
    set_flags(parameters, UCP_EP_CLOSE_FLAG_FORCE);
    track(operation, ucp_ep_close_nbx(found->second.endpoint, &parameters));
    routes_.erase(found);
}

void UcxFabric::send_packet(RouteId route, std::string packet) {
    const auto found = routes_.find(route);
    if (found == routes_.end()) return;
    Operation& operation = begin(route);
    operation.copied = std::move(packet);
    ucp_request_param_t parameters = parameters_for(operation);
    set_flags(parameters, UCP_AM_SEND_FLAG_EAGER);
    track(operation, ucp_am_send_nbx(found->second.endpoint, packet_message, nullptr, 0, operation.copied.data(),
                                     operation.copied.size(), &parameters));
}

void UcxFabric::send_block(RouteId route, BlockTag tag, Bytes block, Callback<> done) {
    const auto found = routes_.find(route);
    if (found == routes_.end()) return;
    Operation& operation = begin(route);
    operation.copied.resize(sizeof tag);
    wire::store(operation.copied.data(), tag);
    operation.block = std::move(block);
    operation.done = std::move(done);
    ucp_request_param_t parameters = parameters_for(operation);
    set_flags(parameters, UCP_AM_SEND_FLAG_RNDV);
    track(operation, ucp_am_send_nbx(found->second.endpoint, block_message, operation.copied.data(), sizeof tag,
                                     operation.block.data(), operation.block.size(), &parameters));
}

void UcxFabric::expect_block(BlockTag tag, fabric::Landing landing, Callback<> done) {
    expected_[tag] = {std::move(landing), std::move(done)};
}

fabric::Events UcxFabric::poll() {
    if (events_.empty()) ucp_worker_progress(worker_.handle.get());
    return std::exchange(events_, {});
}

fabric::NextPoll UcxFabric::prepare_to_sleep() {
    // UCX allows arming only once progress has found nothing to do.
    if (ucp_worker_progress(worker_.handle.get()) != 0 || !events_.empty()) {
        return fabric::NextPoll::now;
    }
    const auto status = ucp_worker_arm(worker_.handle.get());
    if (status == UCS_ERR_BUSY) return fabric::NextPoll::now;
    // Some of UCX's work, such as retrying a connection, raises no event.
    return status == UCS_OK && operations_.empty() ? fabric::NextPoll::on_event : fabric::NextPoll::soon;
}

UcxFabric::Operation& UcxFabric::begin(RouteId route) {
    Operation& operation = operations_.emplace_front();
    operation.fabric = this;
    operation.place = operations_.begin();
    operation.route = route;
    return operation;
}

ucp_request_param_t UcxFabric::parameters_for(Operation& operation) {
    ucp_request_param_t parameters{};
    parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_MEMORY_TYPE;
    parameters.cb.send = on_done;
    parameters.user_data = &operation;
    parameters.memory_type = UCS_MEMORY_TYPE_HOST;
    return parameters;
}

// UCX calls back only if it has returned a request.
void UcxFabric::track(Operation& operation, ucs_status_ptr_t request) {
    if (!UCS_PTR_IS_PTR(request)) finish(operation, UCS_PTR_STATUS(request));
}

void UcxFabric::finish(Operation& operation, ucs_status_t status) {
    const Result<> outcome = status == UCS_OK ? Result<>() : ucx_failure(connection_failed, status);
    if (operation.done) {
        events_.completions.push_back({std::move(operation.done), outcome});
    } else if (!outcome && operation.route != 0) {
        events_.broken_routes.push_back({operation.route, outcome.error()});
    }
    operations_.erase(operation.place);
}

ucs_status_t UcxFabric::on_packet(void* self, const void* /*header*/, size_t /*header_bytes*/, void* data, size_t bytes,
                                  const ucp_am_recv_param_t* param) noexcept {
    if (is_rendezvous(param) || bytes > fabric::max_packet_bytes) return UCS_OK;
    static_cast<UcxFabric*>(self)->events_.add_packet({static_cast<const char*>(data), bytes});
    return UCS_OK;
}

// Returning without receiving a block discards it, and completes its send.
ucs_status_t UcxFabric::on_block(void* self, const void* header, size_t header_bytes, void* data, size_t bytes,
                                 const ucp_am_recv_param_t* param) noexcept {
    UcxFabric& fabric = *static_cast<UcxFabric*>(self);
    if (header_bytes != sizeof(BlockTag) || !is_rendezvous(param)) return UCS_OK;
    auto expected = fabric.expected_.extract(wire::load<BlockTag>(static_cast<const char*>(header)));
    if (!expected) return UCS_OK;

    Operation& operation = fabric.begin(0);
    operation.landing = std::move(expected.mapped().landing);
    operation.done = std::move(expected.mapped().done);
    if (bytes != operation.landing.span.size()) {
        fabric.finish(operation, UCS_ERR_MESSAGE_TRUNCATED);
        return UCS_OK;
    }
    ucp_request_param_t parameters = parameters_for(operation);
    parameters.cb.recv_am = [](void* request, ucs_status_t status, size_t /*bytes*/, void* context) {
        on_done(request, status, context);
    };
    fabric.track(operation, ucp_am_recv_data_nbx(fabric.worker_.handle.get(), data, operation.landing.span.data(),
                                                 bytes, &parameters));
    return UCS_OK;
}

void UcxFabric::on_done(void* request, ucs_status_t status, void* operation) noexcept {
    Operation& ended = *static_cast<Operation*>(operation);
    ended.fabric->finish(ended, status);
    ucp_request_free(request);
}

void UcxFabric::on_broken(void* route, ucp_ep_h /*endpoint*/, ucs_status_t status) noexcept {
    const Route& broken = *static_cast<Route*>(route);
    broken.fabric->events_.broken_routes.push_back({broken.id, ucx_failure(connection_failed, status).value()});
}

}  // namespace pmix_custom::ucx

namespace pmix_custom {

extern "C" [[gnu::visibility("default")]] const TransportModule pmix_custom_transport = {
    PACKAGE_VERSION, fabric::open_transport<ucx::UcxFabric>};

}  // namespace pmix_custom
