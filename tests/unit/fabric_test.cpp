// What the contract suite can't provoke: packets that no true peer sends, and modules that don't load.
#include <sys/eventfd.h>
#include "support/check.h"
#include "transport/fabric/fabric_transport.h"
#include "transport/fabric/inbox.h"
#include "transport/fabric/outbox.h"

namespace pmix_custom::fabric {
namespace {

using Kind = PacketHeader::Kind;

Packet data(uint64_t sequence, uint32_t frame_bytes, std::string body) {
    return {{.kind = Kind::data, .sequence = sequence, .frame_bytes = frame_bytes}, Bytes(std::move(body))};
}

Packet offer(uint64_t sequence, uint32_t frame_bytes, uint64_t block_bytes) {
    return {{.kind = Kind::offer, .sequence = sequence, .block = block_bytes, .frame_bytes = frame_bytes}, {}};
}

Result<> feed(Inbox& inbox, const std::vector<Packet>& packets) {
    for (const Packet& packet : packets) {
        if (auto added = inbox.add(packet); !added) return added;
        if (auto step = inbox.next(); !step) return failure_of(step);
    }
    return {};
}

// Counts routes, and delivers what the test puts in `arriving`.
struct CountingFabric : Fabric {
    std::string scheme() const override { return "counting"; }
    std::string name() const override { return "self"; }
    size_t max_block_bytes() const override { return SIZE_MAX; }
    Result<RouteId> connect(std::string_view /*name*/) override { return ++connected; }
    void disconnect(RouteId /*route*/) override { ++disconnected; }
    void send_packet(RouteId /*route*/, std::string /*packet*/) override {}
    void send_block(RouteId /*route*/, BlockTag /*tag*/, Bytes /*block*/, Callback<> /*done*/) override {}
    void expect_block(BlockTag /*tag*/, Landing /*landing*/, Callback<> /*done*/) override {}
    void forget_block(BlockTag /*tag*/) override {}
    Events poll() override { return std::exchange(arriving, {}); }
    int descriptor() const override { return -1; }
    NextPoll prepare_to_sleep() override { return NextPoll::soon; }

    Events arriving;
    RouteId connected = 0;
    size_t disconnected = 0;
};

TEST(a_header_survives_the_wire_and_noise_does_not) {
    Draft draft(Kind::offer);
    draft.header = {Kind::offer, {0x0102030405060708, true}, 9, 10, 11, 12, true, 13, 14, 15};
    draft.append("body");
    const std::string raw = std::move(draft).seal();
    const auto [got, body] = MUST(Packet::decode(Bytes(raw)));
    CHECK(std::tuple(got.kind, got.to.number, got.to.dialler, got.taken, got.window, got.sequence, got.block,
                     got.urgent, got.type, got.tag, got.frame_bytes) ==
          std::tuple(Kind::offer, 0x0102030405060708U, true, 9U, 10, 11U, 12U, true, 13, 14U, 15U));
    CHECK_EQ(body.view(), "body");

    CHECK(!Packet::decode(Bytes(raw.substr(0, PacketHeader::encoded_bytes - 1))));
    CHECK(!Packet::decode(Bytes("x" + raw.substr(1))));
    CHECK(!Packet::decode(Bytes(raw.substr(0, 1) + "\x09" + raw.substr(2))));
    CHECK(!Packet::decode(Bytes(raw + std::string(max_packet_bytes, 0))));
}

TEST(packets_that_break_the_rules_are_errors) {
    const std::vector<std::tuple<const char*, std::vector<Packet>, Errc>> cases = {
        {"beyond a stranger's window", {data(4, 0, "")}, Errc::malformed},
        {"repeated while waiting", {data(1, 0, ""), data(1, 0, "")}, Errc::malformed},
        {"repeated after delivery", {data(0, 0, ""), data(0, 0, "")}, Errc::malformed},
        {"longer than its frame", {data(0, 2, "abc")}, Errc::malformed},
        {"of another frame", {data(0, 4, "ab"), data(1, 5, "cd")}, Errc::malformed},
        {"empty", {data(0, 4, "")}, Errc::malformed},
        {"a block longer than its frame", {offer(0, 200, UINT64_MAX)}, Errc::malformed},
        {"an empty block", {offer(0, 0, 0)}, Errc::malformed},
        {"a frame over the limit", {offer(0, UINT32_MAX, 100)}, Errc::too_large},
        {"a finish within a frame", {data(0, 4, "ab"), {{.kind = Kind::finish, .sequence = 1}, {}}}, Errc::failed},
    };
    for (const auto& [name, packets, code] : cases) {
        test::set_context(name);
        Inbox inbox;
        CHECK_EQ(ERROR_OF(feed(inbox, packets)).code, code);
    }
}

TEST(a_peer_that_withholds_its_blocks_is_given_no_more_memory) {
    Inbox inbox;
    for (uint64_t i = 0; i < max_blocks_in_flight + 2; ++i) MUST(feed(inbox, {offer(i, 200, 200)}));
    CHECK_EQ(inbox.taken(), max_blocks_in_flight);
}

TEST(a_large_part_goes_from_buffer_to_buffer) {
    const Bytes large(std::string(100'000, 'x'));
    Rope payload(Bytes("head"));
    payload.append(large);
    Outbox outbox(SIZE_MAX);
    outbox.push({0, 0, payload}, Priority::normal, {});
    Inbox inbox;
    inbox.set_max_payload(1'000'000);
    for (const uint64_t sequence : {0, 1}) {
        MUST(inbox.add(MUST(Packet::decode(Bytes(MUST(outbox.next(sequence)).seal())))));
    }
    CHECK(outbox.release_block(1).data() == large.data());
    const Landing landing = std::get<Inbox::Offer>(MUST(inbox.next())).landing;
    inbox.block_landed(1);
    CHECK(std::get<Frame>(MUST(inbox.next())).payload.flatten().data() + 4 == landing.span.data());
}

TEST(strangers_under_ever_new_names_hold_a_bounded_number_of_routes) {
    const auto loop = MUST(EventLoop::create());
    const Settings settings = MUST(resolve_settings({}, {}));
    auto owned = std::make_unique<CountingFabric>();
    CountingFabric& fabric = *owned;
    FabricTransport transport({*loop, settings, 4, {}}, std::move(owned));
    constexpr size_t strangers = 5000;
    size_t accepted = 0;
    transport.on_accept([&](std::unique_ptr<Link> /*refused*/) {
        CHECK_LE(fabric.connected - fabric.disconnected, 516);
        ++accepted;
        loop->stop();
    });
    for (size_t i = 0; i < strangers; ++i) {
        Draft open(Kind::open);
        open.header.to.number = i;
        open.append(std::to_string(i));
        fabric.arriving.add_packet(std::move(open).seal());
    }
    MUST(loop->run());
    CHECK_EQ(accepted, strangers);
    CHECK_EQ(ERROR_OF(transport.dial("ofi/verbs:AAAA")).message, "it uses ofi/verbs, and we use counting");
}

// As Omni-Path's providers behave.
TEST(an_idle_poller_finds_what_the_descriptor_never_signals) {
    struct SilentFabric final : CountingFabric {
        int descriptor() const override { return never_ready.get(); }
        NextPoll prepare_to_sleep() override { return NextPoll::on_event; }
        Fd never_ready{eventfd(0, EFD_CLOEXEC)};
    } fabric;
    const auto loop = MUST(EventLoop::create());
    size_t arrived = 0;
    const Poller poller(*loop, fabric, [&](Events& events) {
        arrived = events.packets.size();
        loop->stop();
    });
    const auto later = loop->timer([&] { fabric.arriving.add_packet(Draft(Kind::open).seal()); });
    later->start(150ms);
    MUST(loop->run());
    CHECK_EQ(arrived, 1);
}

TEST(a_missing_module_is_named_with_its_library) {
    const auto loop = MUST(EventLoop::create());
    const Settings settings = MUST(resolve_settings({{"PMIxTransport", "ofi"}}, {}));
    CHECK_EQ(ERROR_OF(open_transport_module("/nonexistent", {*loop, settings, 2, {}})).message,
             "can't use the transport ofi: /nonexistent/transport_ofi.so is missing: "
             "pmix_custom was built or installed without libfabric");
}

}  // namespace
}  // namespace pmix_custom::fabric
