// The engine and the loop, on real sockets with the smallest buffers that the kernel allows.
#include <linux/net_tstamp.h>
#include <poll.h>
#include <sys/socket.h>

#include "inbox.h"
#include "io/engine.h"
#include "io/socket.h"
#include "loopback.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {
namespace {

using test::Completions;
using test::Inbox;
using Tags = std::vector<uint32_t>;

constexpr Limits roomy{4U << 20U, 16U << 20U};

Frame patterned_frame(uint32_t tag, size_t size) {
    std::string payload(size, '\0');
    for (size_t i = 0; i < size; ++i) payload[i] = static_cast<char>((i + tag) % 251);
    return {static_cast<uint16_t>(tag + 100), tag, Bytes(std::move(payload))};
}

void check_frame(const Frame& frame, uint32_t tag, size_t size) {
    CHECK_EQ(frame.tag, tag);
    CHECK_EQ(frame.type, tag + 100);
    CHECK(frame.payload.flatten() == patterned_frame(tag, size).payload.flatten());
}

std::string chunk_of(const ChunkHeader& header, std::string_view body = {}) {
    const auto raw = header.encode();
    return std::string(raw.data(), raw.size()).append(body);
}

void take_turn(EventLoop& loop) {
    loop.defer([&] { loop.defer([&] { loop.stop(); }); });
    MUST(loop.run());
}

// The runner's time limit catches a condition that never comes true.
void run_until(EventLoop& loop, const std::function<bool()>& done) {
    while (!done()) take_turn(loop);
}

// An engine, and the socket at its other end: raw at first, or under a second engine after attach_far().
struct Wire {
    explicit Wire(Limits limits = roomy) {
        std::array<int, 2> pair{};
        CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()), 0);
        const int tiny = 1;
        for (const int fd : pair) CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &tiny, sizeof tiny), 0);
        raw = Fd(pair[1]);
        near = std::make_unique<Engine>(*loop, socket_stream(*loop, Fd(pair[0])));
        near->attach(near_inbox, limits);
    }

    void attach_far() {
        far = std::make_unique<Engine>(*loop, socket_stream(*loop, std::move(raw)));
        far->attach(far_inbox, roomy);
    }
    void feed(std::string_view bytes) const {
        MUST(write_all(raw, bytes));
        take_turn(*loop);
    }
    void send(uint32_t tag, size_t size, Priority priority = Priority::normal) {
        near->send(patterned_frame(tag, size), priority, sends.next());
    }
    void until(const std::function<bool()>& done) const { run_until(*loop, done); }

    std::unique_ptr<EventLoop> loop = MUST(EventLoop::create());
    Inbox near_inbox;
    Inbox far_inbox;
    Completions sends;
    Fd raw;
    std::unique_ptr<Engine> near;
    std::unique_ptr<Engine> far;
};

// An empty frame, one in two chunks with an urgent one in between, and a last one.
std::string tangled_stream() {
    const auto body = [](uint32_t tag, size_t size) { return patterned_frame(tag, size).payload.flatten(); };
    return chunk_of({false, 101, 1, 0, 0}) + chunk_of({false, 102, 2, 9, 4}, body(2, 9).slice(0, 4).view()) +
           chunk_of({true, 103, 3, 2, 2}, body(3, 2).view()) +
           chunk_of({false, 102, 2, 9, 5}, body(2, 9).slice(4).view()) +
           chunk_of({false, 104, 4, 1, 1}, body(4, 1).view());
}

void check_tangled_frames(const Inbox& inbox) {
    CHECK_EQ(inbox.frames.size(), 4);
    check_frame(inbox.frames[0], 1, 0);
    check_frame(inbox.frames[1], 3, 2);
    check_frame(inbox.frames[2], 2, 9);
    check_frame(inbox.frames[3], 4, 1);
}

TEST(a_header_is_16_bytes_in_network_order) {
    Wire wire;
    wire.near->send({0x0102, 0x03040506, Bytes("xyz")}, Priority::urgent, wire.sends.next());
    CHECK_EQ(wire.sends.summary(), "s");  // written in place, with no turn of the loop
    std::string got(19, '\0');
    CHECK_EQ(recv(wire.raw.get(), got.data(), got.size(), MSG_DONTWAIT), 19);
    CHECK_EQ(got, std::string_view("\xc5\1\1\2\3\4\5\6\0\0\0\3\0\0\0\3xyz", 19));
}

TEST(receiving_resumes_at_any_two_bytes) {
    const std::string stream = tangled_stream();
    Wire wire;
    for (size_t first = 0; first <= stream.size(); ++first) {
        for (size_t second = first; second <= stream.size(); ++second) {
            test::set_context(fmt::format("cut at {} and {}", first, second));
            wire.feed(stream.substr(0, first));
            wire.feed(stream.substr(first, second - first));
            wire.feed(stream.substr(second));
            check_tangled_frames(wire.near_inbox);
            wire.near_inbox.frames.clear();
        }
    }
    for (const char byte : stream) wire.feed({&byte, 1});
    check_tangled_frames(wire.near_inbox);
}

TEST(only_an_end_between_frames_is_orderly) {
    const std::string stream = tangled_stream();
    for (size_t size = 0; size <= stream.size(); ++size) {
        Wire wire;
        wire.feed(stream.substr(0, size));
        wire.raw.reset();
        wire.until([&] { return wire.near_inbox.closed.has_value(); });
        const bool between = size == 0 || size == 16 || size == stream.size() - 17 || size == stream.size();
        CHECK_EQ(MUST(wire.near_inbox.closed).code, between ? Errc::closed : Errc::failed);
    }
}

TEST(a_bad_header_ends_the_link) {
    const std::string begun = chunk_of({false, 1, 1, 8, 4}, "half");
    const std::vector<std::pair<std::string, Errc>> streams = {
        {"GET / HTTP/1.1\r\n\r\n", Errc::malformed},
        {chunk_of({false, 1, 1, UINT32_MAX, 1}), Errc::too_large},
        {chunk_of({false, 1, 1, roomy.max_payload_bytes + 1, 1}), Errc::too_large},
        {chunk_of({true, 1, 1, max_urgent_payload_bytes + 1, 1}), Errc::too_large},
        {chunk_of({false, 1, 1, 4, 5}), Errc::malformed},
        {chunk_of({false, 1, 1, 4, 0}), Errc::malformed},
        {begun + chunk_of({false, 1, 1, 8, 5}), Errc::malformed},
        {begun + chunk_of({false, 1, 2, 8, 4}), Errc::malformed},
        {begun + chunk_of({false, 1, 1, 9, 4}), Errc::malformed},
    };
    for (const auto& [stream, code] : streams) {
        test::set_context(printable(stream));
        Wire wire;
        wire.feed(stream);
        CHECK_EQ(MUST(wire.near_inbox.closed).code, code);
        CHECK(wire.near_inbox.frames.empty());
    }
}

TEST(frames_of_every_size_cross_both_ways_at_once) {
    const std::vector<size_t> sizes = {0, 1, 16383, 16384, 16385, max_chunk_bytes, max_chunk_bytes + 1, 0, 1 << 20, 5};
    Wire wire;
    wire.attach_far();
    for (uint32_t tag = 0; tag < sizes.size(); ++tag) {
        wire.send(tag, sizes[tag]);
        // In many parts, as a gathered contribution is.
        Frame frame = patterned_frame(tag, sizes[tag]);
        const Bytes whole = std::exchange(frame.payload, {}).flatten();
        for (size_t at = 0; at < whole.size(); at += 997) frame.payload.append(whole.slice(at, 997));
        wire.far->send(frame, Priority::normal, {});
    }
    wire.until([&] { return wire.far_inbox.frames.size() + wire.near_inbox.frames.size() == 2 * sizes.size(); });
    for (uint32_t tag = 0; tag < sizes.size(); ++tag) {
        check_frame(wire.far_inbox.frames[tag], tag, sizes[tag]);
        check_frame(wire.near_inbox.frames[tag], tag, sizes[tag]);
    }
    CHECK_EQ(wire.sends.summary(), std::string(sizes.size(), 's'));
    CHECK_EQ(wire.near->queued_bytes(), 0);
}

TEST(the_queue_gathers_frames_and_copies_no_payload) {
    SendQueue queue;
    const Frame frame = patterned_frame(1, 100);
    for (int i = 0; i < 3; ++i) queue.push(frame, Priority::normal, {});
    std::array<iovec, 64> storage{};
    const auto vectors = queue.gather(storage);
    CHECK_EQ(vectors.size(), 6);
    CHECK(vectors[5].iov_base == frame.payload.parts()[0].data());
}

TEST(urgent_frames_overtake_in_their_own_order) {
    Wire wire;
    wire.send(1, 1 << 20);
    wire.send(2, 10);
    wire.send(3, 10, Priority::urgent);
    wire.send(4, max_urgent_payload_bytes, Priority::urgent);
    wire.send(5, max_urgent_payload_bytes + 1, Priority::urgent);
    CHECK_EQ(wire.sends.summary(), "----e");
    wire.attach_far();
    wire.until([&] { return wire.far_inbox.frames.size() == 4; });
    CHECK_EQ(wire.far_inbox.tags(), Tags{3, 4, 1, 2});
    check_frame(wire.far_inbox.frames[2], 1, 1 << 20);
}

TEST(a_hand_over_loses_no_byte_and_changes_the_limit) {
    const std::string stream = chunk_of({false, 1, 1, 0, 0}) + chunk_of({false, 1, 2, 300, 300}, std::string(300, 'x'));
    for (size_t cut = 0; cut <= stream.size(); ++cut) {
        Wire wire(Limits{});
        Inbox successor;
        wire.near_inbox.after_frame = [&] { wire.near->attach(successor, roomy); };
        wire.feed(stream.substr(0, cut));
        wire.feed(stream.substr(cut));
        CHECK_EQ(wire.near_inbox.tags(), Tags{1});
        CHECK_EQ(successor.tags(), Tags{2});
    }
}

TEST(the_first_error_reaches_every_send) {
    Wire wire;
    wire.send(1, 10);
    wire.send(2, 100'000);
    wire.send(3, 10);
    wire.raw.reset();
    wire.until([&] { return wire.near_inbox.closed.has_value(); });
    wire.send(4, 10);
    CHECK_EQ(wire.sends.summary(), "seee");
    for (const size_t index : {1, 2, 3})
        CHECK_EQ(wire.sends.error(index).message, MUST(wire.near_inbox.closed).message);
}

TEST(a_failed_write_raises_no_signal_and_loses_no_last_words) {
    Wire wire;
    MUST(write_all(wire.raw, tangled_stream()));
    wire.raw.reset();
    wire.send(1, 10);
    CHECK(wire.near_inbox.frames.empty() && !wire.near_inbox.closed);
    wire.until([&] { return wire.near_inbox.closed.has_value(); });
    check_tangled_frames(wire.near_inbox);
    CHECK_EQ(wire.sends.error(0).message, "Broken pipe");
}

TEST(an_overfull_queue_ends_the_link_from_the_loop) {
    Wire wire({100, 100'000});
    wire.send(1, 60'000);
    wire.send(2, 60'000);
    CHECK_EQ(wire.sends.summary()[0], '-');
    wire.until([&] { return wire.near_inbox.closed.has_value(); });
    CHECK_EQ(wire.sends.summary(), "ee");
    CHECK_EQ(MUST(wire.near_inbox.closed).code, Errc::too_large);
    CHECK_EQ(wire.near->queued_bytes(), 0);
}

TEST(a_soft_close_flushes_first) {
    Wire wire;
    wire.send(1, 500'000);
    wire.near->close(CloseMode::soft);
    wire.send(2, 1);
    wire.attach_far();
    wire.until([&] { return wire.near_inbox.closed.has_value(); });
    CHECK_EQ(wire.sends.summary(), "se");
    CHECK_EQ(wire.far_inbox.tags(), Tags{1});
    CHECK_EQ(MUST(wire.far_inbox.closed).code, Errc::closed);
    CHECK_EQ(MUST(wire.near_inbox.closed).code, Errc::closed);
}

TEST(a_dropped_send_never_reports_success) {
    for (const bool destroy : {false, true}) {
        Wire wire;
        wire.send(1, 500'000);
        wire.send(2, 1);
        destroy ? wire.near.reset() : wire.near->close(CloseMode::hard);
        CHECK_EQ(wire.sends.summary(), "ee");
        wire.attach_far();
        wire.until([&] { return wire.far_inbox.closed.has_value(); });
        CHECK_EQ(MUST(wire.far_inbox.closed).code, Errc::failed);
        CHECK(wire.far_inbox.frames.empty() && !wire.near_inbox.closed);
    }
}

TEST(any_callback_may_destroy_the_engine) {
    Wire receiving;
    receiving.near_inbox.after_frame = [&] { receiving.near.reset(); };
    receiving.feed(tangled_stream());
    CHECK_EQ(receiving.near_inbox.tags(), Tags{1});

    for (const bool succeeds : {true, false}) {
        Wire wire;
        wire.near->send(patterned_frame(1, 100'000), Priority::normal, [&](const Result<>&) { wire.near.reset(); });
        wire.send(2, 1 << 20);
        succeeds ? wire.attach_far() : wire.raw.reset();
        wire.until([&] { return !wire.near; });
        CHECK_EQ(wire.sends.summary(), "e");
        CHECK(!wire.near_inbox.closed);
    }
}

TEST(a_hard_close_silences_a_link_that_is_ending) {
    Wire wire;
    wire.near->send(patterned_frame(1, 100'000), Priority::normal,
                    [&](const Result<>&) { wire.near->close(CloseMode::hard); });
    wire.raw.reset();
    wire.until([&] { return wire.near->queued_bytes() == 0; });
    CHECK(!wire.near_inbox.closed);
}

TEST(a_peer_that_never_pauses_cannot_hold_the_loop) {
    Wire wire;
    const std::string frame = chunk_of({false, 1, 1, 0, 0});
    // The engine reads ahead 16 KiB at a time, and stops at a short read.
    std::string flood;
    while (flood.size() < (16U << 10U) + frame.size()) flood += frame;
    const int room = 1 << 17;
    CHECK_EQ(setsockopt(wire.raw.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room), 0);
    wire.near_inbox.after_frame = [&] {
        CHECK_LE(wire.near_inbox.frames.size(), 100'000);
        if (wire.near_inbox.frames.size() % (flood.size() / frame.size()) == 1) MUST(write_all(wire.raw, flood));
    };
    wire.feed(flood);
    CHECK(wire.near_inbox.frames.size() > 2000);
}

TEST(timers_fire_once_in_order_unless_cancelled) {
    const auto loop = MUST(EventLoop::create());
    std::string order;
    std::unique_ptr<Timer> first = loop->timer([&] {
        first.reset();
        order += 'a';
    });
    const auto last = loop->timer([&] {
        order += 'b';
        loop->stop();
    });
    const auto cancelled = loop->timer([&] { order += 'x'; });
    first->start(1h);
    first->start(-1s);
    cancelled->start({});
    cancelled->cancel();
    last->start(5ms);
    loop->defer([&] { order += '1'; });
    loop->defer([&] { order += '2'; });
    CHECK(last->running() && !cancelled->running() && order.empty());
    MUST(loop->run());
    CHECK_EQ(order, "12ab");
    CHECK(!last->running());
}

TEST(an_exception_becomes_the_loops_error) {
    const auto loop = MUST(EventLoop::create());
    const auto timer = loop->timer([] { throw std::runtime_error("from a timer"); });
    timer->start({});
    CHECK_EQ(ERROR_OF(loop->run()).message, "from a timer");
    loop->defer([] { throw std::runtime_error("deferred"); });
    CHECK_EQ(ERROR_OF(loop->run()).message, "deferred");
}

// A time stamp stands in for the ICMP error, since the kernel reports both in one queue.
TEST(an_error_report_does_not_keep_a_socket_ready) {
    auto [caller, callee] = test::Loopback();
    const int stamps = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_TSONLY;
    CHECK_EQ(setsockopt(caller.get(), SOL_SOCKET, SO_TIMESTAMPING, &stamps, sizeof stamps), 0);
    CHECK_EQ(send(caller.get(), "x", 1, 0), 1);
    pollfd readiness{caller.get(), POLLIN, 0};
    CHECK(poll(&readiness, 1, -1) == 1 && readiness.revents == POLLERR);

    const auto loop = MUST(EventLoop::create());
    Inbox inbox;
    Engine engine(*loop, socket_stream(*loop, std::move(caller)));
    engine.attach(inbox, roomy);
    take_turn(*loop);
    CHECK_EQ(poll(&readiness, 1, 0), 0);
}

TEST(an_endpoint_is_numeric) {
    CHECK_EQ(tcp::host_of(MUST(tcp::Endpoint::parse("10.1.2.3:80")).address()), "10.1.2.3");
    CHECK_EQ(tcp::host_of(MUST(tcp::Endpoint::parse(tcp::endpoint_text("fd00::3", 80))).address()), "fd00::3");
    for (const char* bad : {"", "10.1.2.3", "10.1.2.3:", "10.1.2.3:65536", "localhost:80", ":80"}) {
        CHECK_EQ(ERROR_OF(tcp::Endpoint::parse(bad)).code, Errc::malformed);
    }
}

TEST(a_full_port_range_is_named) {
    const auto loop = MUST(EventLoop::create());
    TcpTransport holder(*loop, 60s);
    const uint16_t port = MUST(holder.listen({}, 1, {"127.0.0.1", "::1"}));
    CHECK_EQ(holder.addresses(),
             std::vector<Address>{fmt::format("127.0.0.1:{}", port), fmt::format("[::1]:{}", port)});
    CHECK_EQ(ERROR_OF(TcpTransport(*loop, 60s).listen(PortRange{port, port}, 1, {})).message,
             fmt::format("no free port in {0}-{0}", port));
}

}  // namespace
}  // namespace pmix_custom
