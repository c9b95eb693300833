// The handshake, the peer table and requests, over the real engine on a simulated network and clock.
#include "inbox.h"
#include "peer/messenger.h"
#include "peer/peer_table.h"
#include "protocol/timing.h"
#include "sim/world/network.h"

#include <set>

namespace pmix_custom {
namespace {

struct Note {
    static constexpr auto type = MessageType{1000};
    uint32_t number = 0;

    static auto fields(auto& m) { return std::tie(m.number); }
};

struct Question {
    static constexpr auto type = MessageType{1001};
    using Reply = uint32_t;
    uint32_t number = 0;

    static auto fields(auto& m) { return std::tie(m.number); }
};

Identity identity_of(NodeId node) {
    return {{7, 1}, peer_for_node(node), {4, 2}};
}

std::vector<std::string> log_lines;

struct World {
    explicit World(uint64_t seed = 1, sim::Weather weather = {}) : random(seed), network(scheduler, random, weather) {
        log_lines.clear();
        log::direct_to([](log::Level, std::string_view line) { log_lines.emplace_back(line); }, log::Level::info);
    }

    sim::Scheduler scheduler;
    sim::Random random;
    sim::Network network;
    sim::SimLoop loop{scheduler};
    PeerTable::Dialling dialling = PeerTable::Dialling::once;
    std::vector<Address> decoys;  // that come before each node's own address
    std::set<PeerId> departed;    // as the locator knows
};

struct Party {
    Party(World& world, const Identity& self)
        : transport(world.network.transport(world.loop, node_of_peer(self.peer))),
          table(world.loop, *transport, options(world, self)),
          messenger(world.loop, world.loop, table) {
        messenger.on<Note>([this](PeerId /*from*/, Note note) { notes.push_back(note.number); });
        messenger.on_gone(
            [this](PeerId peer, const Error& reason) { CHECK(gone.emplace(node_of_peer(peer), reason).second); });
    }
    Party(World& world, NodeId node) : Party(world, identity_of(node)) {}

    static PeerTable::Options options(World& world, const Identity& self) {
        PeerTable::Options options;
        options.self = self;
        options.peer_count = 4;
        options.limits = {1000, 10'000};
        options.dialling = world.dialling;
        options.locate = [&world](PeerId node, const auto& done) {
            if (world.departed.contains(node)) return done(fail(Errc::left, "it has finished"));
            std::vector<Address> addresses = world.decoys;
            addresses.push_back(sim::Network::address_of(node_of_peer(node)));
            done(addresses);
        };
        return options;
    }

    test::Completions sends;
    std::vector<uint32_t> notes;
    std::map<NodeId, Error> gone;
    std::unique_ptr<Transport> transport;
    PeerTable table;
    Messenger messenger;
};

// Dials node 0, and says what the test tells it to.
struct Caller {
    explicit Caller(World& place)
        : world(place), transport(place.network.transport(place.loop, 99)), link(MUST(transport->dial("0"))) {
        link->attach(inbox, {1000, 1 << 20});
        world.scheduler.run_for(1ms);
    }

    handshake::Greeting greeting() const { return MUST(message_in<handshake::Greeting>(inbox.frames.at(0))); }
    void say(const Frame& frame) {
        link->send(frame, Priority::normal, {});
        world.scheduler.run_for(1ms);
    }

    World& world;
    test::Inbox inbox;
    std::unique_ptr<Transport> transport;
    std::unique_ptr<Link> link;
};

using Numbers = std::vector<uint32_t>;

void check_refused(World& world, const std::function<Frame(const handshake::Greeting&)>& reply, std::string_view why) {
    test::set_context(std::string(why));
    log_lines.clear();
    const Party node(world, 0);
    Caller caller(world);
    caller.say(reply(caller.greeting()));
    CHECK(caller.inbox.closed && caller.inbox.frames.size() == 1);
    CHECK(node.table.status().empty());
    CHECK_CONTAINS(log_lines.at(0), why);
}

TEST(a_hello_that_proves_nothing_is_refused) {
    using handshake::Greeting;
    using handshake::introduce;
    World world;
    const auto as = [](Identity self) { return [self](const Greeting& g) { return frame_of(introduce(self, g)); }; };
    check_refused(world, as({{7, 1}, PeerId{1}, {4, 3}}), "does not know this step's secret");
    check_refused(world, as({{7, 2}, PeerId{1}, {4, 2}}), "belongs to step 7.2");
    check_refused(world, as(identity_of(0)), "no peer of ours");
    check_refused(world, as(identity_of(4)), "no peer of ours");

    const auto altered = [](void (*alter)(handshake::Hello&)) {
        return [alter](const Greeting& greeting) {
            handshake::Hello hello = introduce(identity_of(1), greeting);
            alter(hello);
            return frame_of(hello);
        };
    };
    check_refused(world, altered([](auto& hello) { hello.peer = PeerId{2}; }), "secret");
    check_refused(world, altered([](auto& hello) { hello.version = 999; }), "protocol version 999, and we speak");

    const Frame recorded = as(identity_of(1))(handshake::greet(identity_of(0)));
    const auto always = [](const Frame& frame) { return [frame](const Greeting&) { return frame; }; };
    check_refused(world, always(recorded), "secret");
    check_refused(world, always(frame_of(Note{})), "unexpected message");
    check_refused(world, always({recorded.type, 0, recorded.payload.flatten().slice(0, 20)}), "malformed");
    // The handshake can't grow, so no field of it is ever skipped or taken by default.
    const Bytes whole = recorded.payload.flatten();
    check_refused(world, always({recorded.type, 0, whole.slice(0, whole.size() - sizeof(crypto::Proof))}), "malformed");
    check_refused(world, always({recorded.type, 0, Bytes(std::string(whole.view()) + 'x')}), "malformed");
    check_refused(world, always({recorded.type, 0, Bytes(std::string(257, 'x'))}), "257 bytes is over the limit");
}

TEST(a_true_hello_is_answered_with_a_proof) {
    World world;
    Party node(world, 0);
    Caller caller(world);
    const auto hello = handshake::introduce(identity_of(1), caller.greeting());
    caller.say(frame_of(hello));
    caller.say(frame_of(Note{5}));
    CHECK_EQ(MUST(handshake::check_answer(identity_of(1), caller.greeting(), hello, caller.inbox.frames.at(1))),
             handshake::Decision::welcome);
    CHECK_EQ(node.notes, Numbers{5});
}

TEST(a_dialler_believes_no_reflected_or_altered_answer) {
    using namespace handshake;
    const Greeting greeting = greet(identity_of(0));
    const Hello hello = introduce(identity_of(1), greeting);
    const auto judged = [&](const Answer& reply) {
        return check_answer(identity_of(1), greeting, hello, frame_of(reply));
    };
    const Answer honest = answer(identity_of(0), greeting, hello, Decision::crossed);
    CHECK_EQ(MUST(judged(honest)), Decision::crossed);
    CHECK(!judged({Decision::welcome, honest.proof}));
    CHECK(!judged({Decision::welcome, hello.proof}));
    CHECK(!judged(answer(identity_of(0), greeting, introduce(identity_of(1), greeting), Decision::welcome)));

    // Nor is an answer's proof good in a hello.
    Hello turned = hello;
    turned.proof = answer(identity_of(0), greeting, hello, Decision::welcome).proof;
    CHECK(!check_hello(identity_of(0), greeting, frame_of(turned)));
}

TEST(a_thousand_idle_connections_cost_little_and_block_nobody) {
    World world;
    Party node(world, 0);
    std::list<Caller> idlers;
    while (idlers.size() < 1000) idlers.emplace_back(world);
    CHECK_EQ(world.network.open_sockets(), 2 * PeerTable::Options{}.max_strangers);

    Party peer(world, 1);
    peer.messenger.tell(PeerId{0}, Note{1});
    world.scheduler.run_for(1ms);
    CHECK_EQ(node.notes, Numbers{1});

    world.scheduler.run_for(Acceptor::deadline);
    CHECK_EQ(world.network.open_sockets(), 2);
    CHECK_LE(log_lines.size(), 11);
    CHECK(node.gone.empty());
}

TEST(dead_and_wrong_addresses_are_passed_over) {
    World world;
    world.decoys = {sim::Network::dead_address, "3", "2"};  // silent, refusing, and another node
    Party a(world, 0);
    Party b(world, 1);
    const Party bystander(world, 2);
    for (const uint32_t number : {1, 2, 3}) a.messenger.tell(PeerId{1}, Note{number}, a.sends.next());
    CHECK_EQ(a.sends.summary(), "---");
    world.scheduler.run_for(300ms);
    CHECK_EQ(b.notes, Numbers{1, 2, 3});
    CHECK_EQ(a.sends.summary(), "sss");
    CHECK_EQ(world.network.open_sockets(), 2);
    CHECK(bystander.table.status().empty());
}

TEST(a_listener_that_is_a_little_late_is_reached) {
    World world;
    Party a(world, 0);
    a.messenger.tell(PeerId{1}, Note{1});
    world.scheduler.run_for(300ms);
    const Party b(world, 1);
    world.scheduler.run();
    CHECK_EQ(b.notes, Numbers{1});
}

TEST(an_unreachable_peer_is_lost_with_each_addresss_reason) {
    World world;
    world.decoys = {sim::Network::dead_address};
    Party a(world, 0);
    a.messenger.tell(PeerId{1}, Note{}, a.sends.next());
    world.scheduler.run();
    CHECK_EQ(a.gone.at(1).code, Errc::lost);
    CHECK_EQ(a.gone.at(1).message, "nowhere: Connection timed out, 1: Connection refused");
    CHECK_EQ(a.sends.error(0).message, a.gone.at(1).message);
    CHECK_LE(world.network.connections_made(), 10);
}

TEST(whoever_waits_for_a_peer_hears_that_it_has_left_during_a_dial) {
    World world;
    world.decoys = {sim::Network::dead_address};
    Party a(world, 0);
    a.messenger.tell(PeerId{1}, Note{});
    world.scheduler.run_for(1s);
    world.departed = {PeerId{1}};
    CHECK(a.gone.empty());
    a.table.keep_in_touch(PeerId{1});
    CHECK_EQ(a.gone.at(1).code, Errc::left);
}

TEST(slow_refusals_are_not_retried_for_long) {
    World world(1, {.latency = 500ms});
    Party a(world, 0);
    a.messenger.tell(PeerId{1}, Note{});
    world.scheduler.run_for(3500ms);
    CHECK_EQ(a.gone.at(1).message, "1: Connection refused");
}

TEST(a_peer_with_another_secret_is_never_linked) {
    World world;
    Party a(world, 0);
    const Party impostor(world, {{7, 1}, PeerId{1}, {9}});
    a.messenger.tell(PeerId{1}, Note{});
    world.scheduler.run();
    CHECK_CONTAINS(a.gone.at(1).message, "refused our handshake");
    CHECK(impostor.notes.empty());
}

TEST(one_link_survives_crossed_dials) {
    int crossings = 0;
    for (uint64_t seed = 0; seed < 300; ++seed) {
        test::set_context(fmt::format("seed {}", seed));
        World world(seed, {.jitter = 200us});
        Party a(world, seed % 2);
        Party b(world, 1 - seed % 2);
        for (const uint32_t number : {1, 2, 3}) {
            a.messenger.tell(peer_for_node(1 - seed % 2), Note{number});
            world.scheduler.run_for(world.random.up_to(1ms));
            b.messenger.tell(peer_for_node(seed % 2), Note{number});
        }
        world.scheduler.run();
        CHECK(a.notes == Numbers{1, 2, 3} && b.notes == a.notes && a.gone.empty() && b.gone.empty());
        CHECK_EQ(world.network.open_sockets(), 2);
        crossings += world.network.connections_made() > 1 ? 1 : 0;
    }
    CHECK(crossings > 100);
}

TEST(a_goodbye_follows_the_last_frame_and_is_no_loss) {
    World world;
    Party a(world, 0);
    Party b(world, 1);
    Party late(world, 2);
    bool left = false;
    a.messenger.tell(PeerId{1}, Note{1});
    a.table.leave(1h, [&] { left = true; });
    a.messenger.tell(PeerId{1}, Note{2}, a.sends.next());
    late.messenger.tell(PeerId{0}, Note{3});
    world.scheduler.run_for(10ms);
    CHECK(left && a.notes.empty());
    CHECK_EQ(b.notes, Numbers{1});
    CHECK_EQ(a.sends.summary(), "e");
    CHECK_EQ(b.gone.at(0).code, Errc::left);
    CHECK_EQ(late.gone.at(0).code, Errc::left);
}

TEST(leaving_waits_no_longer_than_it_may) {
    World world;
    Party a(world, 0);
    world.network.unplug(1);
    a.messenger.tell(PeerId{1}, Note{});
    std::optional<TimePoint> left;
    a.table.leave(2s, [&] { left = world.loop.now(); });
    world.scheduler.run();
    CHECK(left == TimePoint(2s));
}

TEST(what_waits_for_a_link_is_bounded) {
    World world;
    Party a(world, 0);
    for (int i = 0; i < 501; ++i) a.messenger.tell(PeerId{1}, Note{}, a.sends.next());
    CHECK_EQ(a.sends.summary(), std::string(501, 'e'));
    world.scheduler.run_for(1us);
    CHECK_CONTAINS(a.gone.at(1).message, "too much is waiting");
}

TEST(a_completion_may_send_or_drop_while_a_link_is_made) {
    World world;
    Party a(world, 0);
    const Party b(world, 1);
    const Party c(world, 2);
    a.messenger.tell(PeerId{1}, Note{1}, [&](const Result<>&) { a.messenger.tell(PeerId{1}, Note{3}); });
    a.messenger.tell(PeerId{1}, Note{2});
    a.messenger.tell(PeerId{2}, Note{1}, [&](const Result<>&) { a.table.drop(PeerId{2}, {Errc::failed, "enough"}); });
    a.messenger.tell(PeerId{2}, Note{2}, a.sends.next());
    world.scheduler.run();
    CHECK_EQ(b.notes, Numbers{1, 2, 3});
    CHECK_EQ(a.sends.error(0).message, "enough");
    CHECK_EQ(MUST(a.table.end_of(PeerId{2})).code, Errc::lost);
}

struct UrgentNote : Note {
    static constexpr auto type = MessageType{1002};
    static constexpr auto priority = Priority::urgent;
};

TEST(resets_and_outages_lose_double_and_reorder_nothing) {
    constexpr uint32_t count = 200;
    for (uint64_t seed = 0; seed < 100; ++seed) {
        test::set_context(fmt::format("seed {}", seed));
        World world(seed, {.jitter = 200us, .window_bytes = 100, .short_percent = 20, .link_timeout = 2s});
        world.dialling = PeerTable::Dialling::on_demand;
        std::array<Party, 2> parties{{{world, 0}, {world, 1}}};
        std::array<Numbers, 2> urgent;
        Numbers sent;
        for (const NodeId side : {0, 1}) {
            parties[side].messenger.on<UrgentNote>(
                [&, side](PeerId, UrgentNote note) { urgent[side].push_back(note.number); });
        }
        for (uint32_t number = 0; number < count; ++number) {
            sent.push_back(number);
            for (const NodeId side : {0, 1}) {
                parties[side].messenger.tell(peer_for_node(1 - side), Note{number});
                parties[side].messenger.tell(peer_for_node(1 - side), UrgentNote{{number}});
            }
            if (world.random.percent(10)) world.network.reset_any_connection();
            if (world.random.percent(2)) world.network.unplug(0);
            world.scheduler.run_for(world.random.up_to(world.network.is_plugged(0) ? 50ms : 10s));
            world.network.plug(0);
        }
        world.scheduler.run_for(1min);
        for (const NodeId side : {0, 1}) {
            CHECK(parties[side].gone.empty());
            CHECK_EQ(parties[side].notes, sent);
            CHECK_EQ(urgent[side], sent);
        }
    }
}

TEST(what_is_kept_to_resend_is_let_go_once_it_has_arrived) {
    World world;
    world.dialling = PeerTable::Dialling::on_demand;
    Party a(world, 0);
    const Party b(world, 1);
    // Twenty times what may be kept.
    for (uint32_t number = 0; number < 10'000; ++number) {
        a.messenger.tell(PeerId{1}, Note{number});
        world.scheduler.run_for(100us);
    }
    world.scheduler.run_for(timing::confirm_frames + 1ms);
    world.network.reset_any_connection();
    world.scheduler.run_for(1s);
    CHECK(a.gone.empty() && b.notes.size() == 10'000);
    CHECK_EQ(a.table.status().front().queued_bytes, 0);
    CHECK_EQ(world.network.connections_made(), 1);
}

TEST(only_a_failed_dial_proves_an_outage) {
    World world;
    world.dialling = PeerTable::Dialling::always;
    sim::SimLoop stoppable(world.scheduler);
    const auto transport = world.network.transport(stoppable, 1);
    const PeerTable stopped(stoppable, *transport, Party::options(world, identity_of(1)));
    Party a(world, 0);
    a.messenger.connect(PeerId{1});
    world.scheduler.run_for(1s);

    stoppable.stop();
    world.network.reset_any_connection();
    world.scheduler.run_for(1h);
    const Outage unproven = MUST(a.table.outage_of(PeerId{1}));
    CHECK(unproven.last_failure == unproven.since);

    world.network.unplug(1);
    world.scheduler.run_for(2min);
    const Outage proven = MUST(a.table.outage_of(PeerId{1}));
    CHECK(proven.since > TimePoint(1h) && proven.last_failure - proven.since > 90s);

    world.network.plug(1);
    stoppable.resume();
    world.scheduler.run_for(10s);
    CHECK(!a.table.outage_of(PeerId{1}) && a.gone.empty());
}

TEST(a_peer_that_leaves_stays_until_its_last_frames_have_arrived) {
    World world(1, {.link_timeout = 2s});
    world.dialling = PeerTable::Dialling::on_demand;
    Party a(world, 0);
    const Party b(world, 1);
    a.messenger.tell(PeerId{1}, Note{1});
    world.scheduler.run_for(1s);
    world.network.unplug(1);
    a.messenger.tell(PeerId{1}, Note{2});
    bool left = false;
    a.table.leave(5min, [&] { left = true; });
    world.scheduler.run_for(4min);
    CHECK(!left);
    world.network.plug(1);
    world.scheduler.run_for(10s);
    CHECK(left && b.gone.at(0).code == Errc::left);
    CHECK_EQ(b.notes, Numbers{1, 2});
}

TEST(a_message_has_one_handler) {
    World world;
    Party a(world, 0);
    std::string refusal;
    try {
        a.messenger.on<Note>([](PeerId, Note) {});
    } catch (const std::logic_error& error) {
        refusal = error.what();
    }
    CHECK_EQ(refusal, "message 1000 has a handler already");
}

TEST(a_table_that_never_dials_ignores_connect) {
    World world;
    const auto transport = world.network.transport(world.loop, 0);
    PeerTable table(world.loop, *transport, {});
    table.connect(PeerId{1});
    world.scheduler.run();
    CHECK_EQ(world.network.connections_made(), 0);
}

TEST(a_malformed_message_costs_the_link) {
    World world;
    Party a(world, 0);
    const Party b(world, 1);
    a.table.send(PeerId{1}, {static_cast<uint16_t>(Note::type), 0, Bytes("x")}, Priority::normal, {});
    a.messenger.tell(PeerId{1}, Note{1});
    world.scheduler.run();
    CHECK_CONTAINS(b.gone.at(0).message, "bad message of type");
    CHECK(b.notes.empty() && a.gone.contains(1));
}

TEST(the_messages_of_a_later_release_cost_no_link) {
    World world;
    Party a(world, 0);
    const Party b(world, 1);
    a.table.send(PeerId{1}, {2000, 0, Bytes("an unknown notice")}, Priority::normal, {});
    std::optional<Result<uint32_t>> answer;
    a.messenger.ask(PeerId{1}, Question{1}, 1s, [&](const Result<uint32_t>& reply) { answer = reply; });
    Frame grown = frame_of(Note{5});
    grown.payload.append(Bytes("a further field"));
    a.table.send(PeerId{1}, grown, Priority::normal, {});
    world.scheduler.run();
    CHECK(answer && ERROR_OF(*answer).code == Errc::unsupported);
    CHECK(b.notes.size() == 1 && a.gone.empty() && b.gone.empty());
}

TEST(each_request_ends_once_by_reply_refusal_deadline_or_loss) {
    World world;
    Party a(world, 0);
    auto b = std::make_unique<Party>(world, 1);
    const Party unwilling(world, 2);
    std::map<uint32_t, Callback<uint32_t>> held;
    b->messenger.serve<Question>(
        [&](PeerId, Question q, Callback<uint32_t> reply) { held[q.number] = std::move(reply); });

    std::map<uint32_t, Result<uint32_t>> answers;
    const auto ask = [&](NodeId node, uint32_t number, Duration timeout) {
        a.messenger.ask(peer_for_node(node), Question{number}, timeout,
                        [&, number](const Result<uint32_t>& r) { CHECK(answers.emplace(number, r).second); });
    };
    for (const uint32_t number : {1, 2, 3, 4, 5}) ask(1, number, number == 4 ? 1s : 1h);
    ask(2, 6, 1h);
    world.scheduler.run_for(2s);
    held.at(2)(20);
    held.at(1)(10);
    held.at(1)(11);
    held.at(3)(fail(Errc::not_found, "no such thing"));
    held.at(4)(40);
    world.scheduler.run_for(1s);
    b.reset();
    held.at(5)(50);
    world.scheduler.run();

    CHECK_EQ(MUST(answers.at(1)), 10);
    CHECK_EQ(MUST(answers.at(2)), 20);
    CHECK_EQ(ERROR_OF(answers.at(3)).message, "no such thing");
    CHECK_EQ(ERROR_OF(answers.at(4)).code, Errc::timed_out);
    CHECK_EQ(ERROR_OF(answers.at(5)).code, Errc::lost);
    CHECK_EQ(ERROR_OF(answers.at(6)).code, Errc::unsupported);
}

TEST(tags_wrap_past_zero_and_belong_to_one_peer) {
    World world;
    Requests requests(world.loop, world.loop, UINT32_MAX - 1);
    Numbers completed;
    Numbers tags;
    for (const uint32_t number : {0, 1, 2}) {
        tags.push_back(
            MUST(requests.open(PeerId{5}, 1s, [&, number](const Result<Rope>&) { completed.push_back(number); })));
    }
    CHECK_EQ(tags, Numbers{UINT32_MAX, 1, 2});
    requests.complete(PeerId{6}, 1, Rope());
    requests.complete(PeerId{5}, 2, Rope());
    requests.complete(PeerId{5}, UINT32_MAX, Rope());
    CHECK_EQ(completed, Numbers{2, 0});
}

TEST(a_deadline_does_not_count_time_suspended) {
    World world;
    sim::Scheduler job_clock;
    Requests requests(world.loop, job_clock);
    bool expired = false;
    requests.open(PeerId{1}, 10s, [&](const Result<Rope>& r) { expired = ERROR_OF(r).code == Errc::timed_out; });
    world.scheduler.run_for(1h);
    CHECK(!expired);
    job_clock.run_for(10s);
    world.scheduler.run_for(10s);
    CHECK(expired);
}

}  // namespace
}  // namespace pmix_custom
