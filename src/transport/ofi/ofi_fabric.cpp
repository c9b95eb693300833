#include "transport/ofi/ofi_fabric.h"

#include <rdma/fi_tagged.h>

#include <algorithm>
#include <array>
#include <bit>
#include <thread>

#include "transport/fabric/start_up.h"
#include "transport/ofi/provider.h"

namespace pmix_custom::ofi {
namespace {

using fabric::BlockTag;
using fabric::RouteId;

// This bound is far above what the windows of a peer's links allow. Only a peer that asks for answers and takes none
// reaches it.
constexpr size_t max_backlog = 1024;

// A block that nobody receives would hold its sender's buffer for good, so one that may be on its way is waited for.
constexpr Duration forgotten_block_grace = 2s;

// The highest bit that is set gives the width of a tag; no bit means all of them.
uint64_t tag_mask_of(const fi_info& provider) {
    const uint64_t format = provider.ep_attr->mem_tag_format;
    return format == 0 ? UINT64_MAX : UINT64_MAX >> static_cast<unsigned>(std::countl_zero(format));
}

}  // namespace

OfiFabric::Quotas OfiFabric::Quotas::of(const fi_info& provider) {
    Quotas quotas;
    quotas.sends = std::clamp<size_t>(provider.tx_attr->size, 1, 256);
    quotas.packets_to_one_peer = std::max<size_t>(quotas.sends / 16, 1);
    quotas.packet_receives = std::clamp<size_t>(provider.rx_attr->size / 2, 1, 64);
    quotas.block_receives = std::clamp<size_t>(provider.rx_attr->size / 2, 1, 256);
    return quotas;
}

Result<std::unique_ptr<fabric::Fabric>> OfiFabric::open(const TransportRequest& request) {
    // RxM, which serves verbs and older tcp, would set aside 64 MiB, and look for new connections only every 10 ms.
    fabric::ScopedEnvironment environment;
    environment.set_default("FI_OFI_RXM_MSG_RX_SIZE", "128");
    environment.set_default("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "500");
    // RxM sizes its completion queue for this many peers, and a device may refuse one for the default of 1,024.
    environment.set_default("FI_UNIVERSE_SIZE", std::to_string(std::clamp(request.node_count, 16U, 1024U)));
    auto provider = choose_provider(request.hosts);
    if (!provider) return failure_of(provider);
    const bool pins_memory = ((*provider)->domain_attr->mr_mode & FI_MR_LOCAL) != 0;
    if (auto room = pins_memory ? fabric::check_locked_memory() : Result<>(); !room) return failure_of(room);
    return open_on(std::move(*provider), request);
}

Result<std::unique_ptr<fabric::Fabric>> OfiFabric::open_on(Handle<fi_info> provider, const TransportRequest& request) {
    const Quotas quotas = Quotas::of(*provider);
    auto endpoint = Endpoint::open(std::move(provider), {request.settings.port_range, request.node_count,
                                                         quotas.sends + quotas.packet_receives + quotas.block_receives,
                                                         !request.loop.busy_polling()});
    if (!endpoint) return failure_of(endpoint);

    std::unique_ptr<OfiFabric> opened(new OfiFabric(std::move(*endpoint), quotas, request.settings.link_timeout()));
    if (auto ok = opened->pool_.allocate(*opened->endpoint_, quotas.sends + quotas.packet_receives); !ok) {
        return failure_of(ok);
    }
    // The receives are posted before anyone can learn our name.
    for (size_t i = 0; i < quotas.packet_receives; ++i) {
        begin(opened->idle_packet_receives_, Operation::Kind::receive_packet).slot = opened->pool_.take();
    }
    opened->post_receives();
    if (opened->posted_.empty()) return fail("provider {} takes no receive buffer", opened->scheme());
    return opened;
}

OfiFabric::OfiFabric(std::unique_ptr<Endpoint> endpoint, Quotas quotas, Duration link_timeout)
    : endpoint_(std::move(endpoint)),
      quotas_(quotas),
      link_timeout_(link_timeout),
      tag_mask_(tag_mask_of(endpoint_->provider())) {}

// The endpoint closes only once nothing has come for a moment, because RxM 2.1 crashes on a packet that it finds while
// it is closing.
OfiFabric::~OfiFabric() {
    constexpr int quiet_looks = 10;
    const TimePoint deadline = from_now(farewell);
    for (int quiet = 0; quiet < quiet_looks && from_now(0s) < deadline;) {
        const bool is_busy = !OfiFabric::poll().empty() || posted_sends_ > 0 || !stalled_.empty();
        quiet = is_busy ? 0 : quiet + 1;
        std::this_thread::sleep_for(100us);
    }
    endpoint_->close();
}

std::string OfiFabric::scheme() const {
    return fmt::format("ofi/{}", endpoint_->provider().fabric_attr->prov_name);
}

Result<RouteId> OfiFabric::connect(std::string_view name) {
    auto peer = endpoint_->peer_named(std::string(name));
    if (!peer) return failure_of(peer);
    routes_[++last_route_].peer = std::move(*peer);
    return last_route_;
}

void OfiFabric::disconnect(RouteId route) {
    routes_.erase(route);
    stalled_.erase(route);
}

void OfiFabric::send_packet(RouteId route, std::string packet) {
    const auto found = routes_.find(route);
    if (found == routes_.end()) return;
    begin(found->second.backlog, Operation::Kind::send_packet).packet = std::move(packet);
    submit(route, found->second);
}

void OfiFabric::send_block(RouteId route, BlockTag tag, Bytes block, Callback<> done) {
    const auto found = routes_.find(route);
    if (found == routes_.end()) return;
    auto region = endpoint_->register_memory(block.view(), FI_SEND);
    if (!region) return events_.completions.push_back({std::move(done), failure_of(region)});

    Operation& operation = begin(found->second.backlog, Operation::Kind::send_block);
    operation.tag = tag;
    operation.block = std::move(block);
    operation.region = std::move(*region);
    operation.done = std::move(done);
    submit(route, found->second);
}

void OfiFabric::expect_block(BlockTag tag, fabric::Landing landing, Callback<> done) {
    auto region = endpoint_->register_memory(landing.span, FI_RECV);
    if (!region) return events_.completions.push_back({std::move(done), failure_of(region)});

    Operation& operation = begin(waiting_block_receives_, Operation::Kind::receive_block);
    operation.tag = tag;
    operation.landing = std::move(landing);
    operation.region = std::move(*region);
    operation.done = std::move(done);
    expected_[tag] = &operation;
    post_receives();
}

void OfiFabric::forget_block(BlockTag tag) {
    forgotten_.emplace_back(from_now(forgotten_block_grace), tag);
}

fabric::Events OfiFabric::poll() {
    const size_t sends_before = posted_sends_;
    std::array<fi_cq_msg_entry, 32> entries{};
    const ssize_t count = fi_cq_read(endpoint_->completions(), entries.data(), entries.size());
    for (ssize_t i = 0; i < count; ++i) complete(entries[i].op_context, entries[i].len, {});
    if (count == -FI_EAVAIL) {
        complete_with_error();
    } else if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR) {
        while (!routes_.empty()) break_route(routes_.begin()->first, ofi_failure("fi_cq_read", count).value());
    }

    post_receives();
    if (!stalled_.empty()) retry_sends(posted_sends_ < sends_before);
    cancel_forgotten();
    return std::exchange(events_, {});
}

fabric::NextPoll OfiFabric::prepare_to_sleep() {
    if (!events_.empty()) return fabric::NextPoll::now;
    if (descriptor() < 0) return fabric::NextPoll::soon;
    if (!endpoint_->try_wait()) return fabric::NextPoll::now;
    // Nothing announces the end of -FI_EAGAIN, and some providers only resend or time out while they are polled.
    const bool busy = posted_sends_ > 0 || !stalled_.empty() || !expected_.empty() || !idle_packet_receives_.empty();
    return busy ? fabric::NextPoll::soon : fabric::NextPoll::on_event;
}

OfiFabric::Operation& OfiFabric::begin(Operations& list, Operation::Kind kind) {
    Operation& operation = list.emplace_back();
    operation.kind = kind;
    operation.context.operation = &operation;
    operation.place = std::prev(list.end());
    return operation;
}

// An operation that the provider does not take stays where it was, with all that it owns.
ssize_t OfiFabric::post(Operation& operation, Operations& from) {
    const ssize_t code = hand_over(operation);
    operation.posted = code == 0;
    if (operation.posted) posted_.splice(posted_.end(), from, operation.place);
    return code;
}

ssize_t OfiFabric::hand_over(Operation& operation) {
    fid_ep* endpoint = endpoint_->handle();
    fid_mr* region = operation.slot ? pool_.region() : operation.region.get();
    void* memory = region == nullptr ? nullptr : fi_mr_desc(region);
    void* context = &operation.context;
    const uint64_t tag = operation.tag & tag_mask_;
    switch (operation.kind) {
        case Operation::Kind::send_packet:
            return fi_send(endpoint, operation.slot.get(), operation.packet.size(), memory, *operation.peer, context);
        case Operation::Kind::send_block:
            return fi_tsend(endpoint, operation.block.data(), operation.block.size(), memory, *operation.peer, tag,
                            context);
        case Operation::Kind::receive_packet:
            return fi_recv(endpoint, operation.slot.get(), fabric::max_packet_bytes, memory, FI_ADDR_UNSPEC, context);
        case Operation::Kind::receive_block:
            return fi_trecv(endpoint, operation.landing.span.data(), operation.landing.span.size(), memory,
                            FI_ADDR_UNSPEC, tag, 0, context);
    }
    return -FI_EINVAL;
}

// A send has joined the backlog.
void OfiFabric::submit(RouteId id, Route& route) {
    route.backlog.back().route = id;
    route.backlog.back().peer = route.peer;
    if (route.backlog.size() == 1) return post_sends(id, route);
    if (route.backlog.size() > max_backlog) break_route(id, {Errc::too_large, "it takes nothing that we send"});
}

void OfiFabric::post_sends(RouteId id, Route& route) {
    while (!route.backlog.empty() && posted_sends_ < quotas_.sends) {
        Operation& operation = route.backlog.front();
        const bool is_packet = operation.kind == Operation::Kind::send_packet;
        if (is_packet) {
            if (route.posted_packets >= quotas_.packets_to_one_peer) break;
            operation.slot = pool_.take();
            operation.packet.copy(operation.slot.get(), fabric::max_packet_bytes);
        }
        if (const ssize_t code = post(operation, route.backlog); code != 0) {
            operation.slot.reset();
            if (code == -FI_EAGAIN) break;
            return break_route(id, ofi_failure("libfabric can't send", code).value());
        }
        ++posted_sends_;
        route.posted_packets += is_packet ? 1 : 0;
        stalled_.erase(id);
    }
    if (route.backlog.empty()) return;

    // Providers that connect behind our back answer -FI_EAGAIN until they have, and for ever if the peer is dead.
    const TimePoint time = from_now(0s);
    if (stalled_.insert(id).second) route.stalled_since = time;
    const Duration stalled_for = time - route.stalled_since;
    route.next_try = time + std::min<Duration>(stalled_for / 4, 500ms);
    if (stalled_for > link_timeout_) {
        break_route(
            id, {Errc::timed_out, fmt::format("libfabric could not reach it for {} s", whole_seconds(stalled_for))});
    }
}

void OfiFabric::retry_sends(bool room_was_made) {
    const TimePoint time = from_now(0s);
    for (const RouteId id : std::vector(stalled_.begin(), stalled_.end())) {
        Route& route = routes_.at(id);
        if (room_was_made || time >= route.next_try) post_sends(id, route);
    }
}

void OfiFabric::break_route(RouteId id, Error reason) {
    OfiFabric::disconnect(id);
    events_.broken_routes.push_back({id, std::move(reason)});
}

void OfiFabric::post_receives() {
    while (!idle_packet_receives_.empty() && post(idle_packet_receives_.front(), idle_packet_receives_) == 0) {
    }
    while (!waiting_block_receives_.empty() && posted_block_receives_ < quotas_.block_receives) {
        Operation& operation = waiting_block_receives_.front();
        const ssize_t code = post(operation, waiting_block_receives_);
        if (code == -FI_EAGAIN) return;
        if (code == 0) {
            ++posted_block_receives_;
        } else {
            end_block_receive(operation, ofi_failure("libfabric can't receive", code));
        }
    }
}

void OfiFabric::end_block_receive(Operation& operation, Result<> outcome) {
    events_.completions.push_back({std::move(operation.done), std::move(outcome)});
    expected_.erase(operation.tag);
    posted_block_receives_ -= operation.posted ? 1 : 0;
    (operation.posted ? posted_ : waiting_block_receives_).erase(operation.place);
}

void OfiFabric::cancel_forgotten() {
    for (; !forgotten_.empty() && forgotten_.front().first <= from_now(0s); forgotten_.pop_front()) {
        const auto found = expected_.find(forgotten_.front().second);
        if (found == expected_.end()) continue;
        Operation& operation = *found->second;
        if (operation.posted) {
            // The operation's buffer is the provider's until the completion comes, if it ever does.
            expected_.erase(found);
            fi_cancel(&endpoint_->handle()->fid, &operation.context);
        } else {
            end_block_receive(operation, fail("cancelled"));
        }
    }
}

void OfiFabric::complete(void* context, size_t bytes, Result<> outcome) {
    Operation& operation = *static_cast<Operation::Context*>(context)->operation;
    switch (operation.kind) {
        case Operation::Kind::receive_packet:
            // Nothing says whose packet failed. The packet's link will miss it, and time out.
            if (outcome) events_.add_packet({operation.slot.get(), std::min(bytes, fabric::max_packet_bytes)});
            return idle_packet_receives_.splice(idle_packet_receives_.end(), posted_, operation.place);
        case Operation::Kind::receive_block:
            if (outcome && bytes != operation.landing.span.size()) outcome = fail(Errc::malformed, "a block is short");
            return end_block_receive(operation, std::move(outcome));
        case Operation::Kind::send_packet:
            if (const auto route = routes_.find(operation.route); route != routes_.end()) {
                --route->second.posted_packets;
                if (!outcome) break_route(operation.route, outcome.error());
            }
            break;
        case Operation::Kind::send_block:
            events_.completions.push_back({std::move(operation.done), std::move(outcome)});
            break;
    }
    --posted_sends_;
    posted_.erase(operation.place);
}

void OfiFabric::complete_with_error() {
    fi_cq_err_entry entry{};
    if (fi_cq_readerr(endpoint_->completions(), &entry, 0) != 1) return;
    // A provider may report on work of its own, with no context or with one that is not ours.
    const auto ours = [&](const Operation& operation) { return &operation.context == entry.op_context; };
    if (std::any_of(posted_.begin(), posted_.end(), ours)) {
        complete(entry.op_context, 0, ofi_failure("libfabric", -std::abs(entry.err)));
    }
}

}  // namespace pmix_custom::ofi
