// How links end.
#include "rig.h"

namespace pmix_custom::test {
namespace {

// More than any transport takes at once.
void flood(End& end) {
    const Bytes large = pattern(2 * MiB);
    for (uint32_t i = 0; i < 48; ++i) end.send(i, i % 2 == 0 ? large : large.slice(0, 100));
}

// What did arrive is an unbroken beginning of the flood.
void check_beginning_of_flood(const End& end) {
    const Bytes large = pattern(2 * MiB);
    for (uint32_t i = 0; i < end.frames.size(); ++i) {
        CHECK_EQ(end.frames[i].tag, i);
        CHECK_EQ(end.frames[i].payload.flatten(), i % 2 == 0 ? large : large.slice(0, 100));
    }
}

void check_still_works(Rig& rig) {
    End a, b;
    rig.connect(a, b);
    a.send(0, pattern(2 * MiB));
    RUN_UNTIL(rig, !b.frames.empty() && a.settled());
    check_beginning_of_flood(b);
    CHECK_EQ(a.failures(), 0);
}

TEST(a_soft_close_delivers_what_is_queued_and_refuses_more) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    flood(a);
    a.link->close(CloseMode::soft);
    a.send(99);
    CHECK_EQ(ERROR_OF(a.outcomes.back()).code, Errc::closed);
    RUN_UNTIL(rig, a.closed && b.closed);
    CHECK_EQ(MUST(a.closed).code, Errc::closed);
    CHECK_EQ(MUST(b.closed).code, Errc::closed);
    CHECK_EQ(b.frames.size(), 48);
    check_beginning_of_flood(b);
    CHECK(a.settled());
    CHECK_EQ(a.failures(), 1);
}

TEST(both_sides_may_close_at_once) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    for (End* end : {&a, &b}) {
        end->send(1, pattern(10));
        end->link->close(CloseMode::soft);
    }
    RUN_UNTIL(rig, a.closed && b.closed);
    for (End* end : {&a, &b}) {
        CHECK_EQ(MUST(end->closed).code, Errc::closed);
        CHECK_EQ(end->frames.size(), 1);
    }
}

TEST(a_send_succeeds_if_the_receiver_closes_on_getting_it) {
    Rig rig;
    for (int round = 0; round < 20; ++round) {
        End a, b;
        rig.connect(a, b);
        b.after_frame = [&] { b.link->close(CloseMode::soft); };
        a.send(1, pattern(100 * KiB));
        RUN_UNTIL(rig, a.closed && b.closed);
        MUST(a.outcomes.at(0));
        CHECK_EQ(MUST(a.closed).code, Errc::closed);
        CHECK_EQ(MUST(b.closed).code, Errc::closed);
    }
}

TEST(a_hard_close_during_traffic_fails_the_queue_and_resets_the_peer) {
    Rig rig;
    for (size_t delivered = 0; delivered < 6; ++delivered) {
        End a, b;
        rig.connect(a, b);
        flood(a);
        flood(b);
        size_t heard = 0;
        const auto hang_up = [&] {
            if (a.frames.size() != delivered) return;
            a.link->close(CloseMode::hard);
            heard = a.frames.size();
            CHECK(a.settled());
        };
        a.after_frame = hang_up;
        hang_up();
        RUN_UNTIL(rig, b.closed);
        CHECK(MUST(b.closed).code != Errc::closed);
        CHECK(b.settled() && b.failures() > 0);
        CHECK(!a.closed);
        CHECK_EQ(a.frames.size(), heard);
        check_beginning_of_flood(a);
        check_beginning_of_flood(b);
    }
    check_still_works(rig);
}

TEST(a_link_may_be_destroyed_by_its_receiver) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    b.after_frame = [&] { b.link.reset(); };
    flood(a);
    RUN_UNTIL(rig, a.closed);
    CHECK(a.settled() && a.failures() > 0);
    CHECK_EQ(b.frames.size(), 1);
    CHECK(!b.closed);
    check_still_works(rig);
}

TEST(a_link_may_be_destroyed_by_a_completion) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    a.link->send({0xffff, 0, pattern(32 * MiB)}, Priority::normal, [&](const Result<>& outcome) {
        MUST(outcome);
        a.link.reset();
    });
    flood(a);
    RUN_UNTIL(rig, b.closed);
    CHECK(a.settled() && a.failures() > 0);
    CHECK(!a.closed);
}

TEST(what_was_sent_outlives_the_link) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    for (uint32_t i = 0; i < 100; ++i) a.send(i, pattern(i));
    RUN_UNTIL(rig, a.settled());
    a.send(100);
    RUN_UNTIL(rig, a.settled());
    a.link.reset();
    RUN_UNTIL(rig, b.closed);
    CHECK_EQ(b.frames.size(), 101);
    CHECK_EQ(MUST(b.closed).code, Errc::closed);
}

TEST(a_frame_over_the_limit_ends_the_link) {
    Rig rig;
    for (const size_t size : {size_t{257}, 8 * MiB}) {
        End a, b;
        rig.dial(a, b);
        a.attach();
        b.attach(Limits{});
        a.send(0, pattern(256));
        a.send(1, pattern(size));
        RUN_UNTIL(rig, a.closed && b.closed);
        CHECK_EQ(MUST(b.closed).code, Errc::too_large);
        CHECK_EQ(b.tags(), std::vector<uint32_t>{0});
    }
}

TEST(overfilling_the_queue_ends_the_link_and_the_error_sticks) {
    Rig rig;
    End a, b;
    rig.dial(a, b);
    a.attach({.max_queued_bytes = 8 * MiB});
    flood(a);
    CHECK(!a.closed);
    RUN_UNTIL(rig, a.closed);
    CHECK(a.settled());
    CHECK_EQ(MUST(a.closed).code, Errc::too_large);
    a.send(99);
    CHECK_EQ(ERROR_OF(a.outcomes.back()).code, Errc::too_large);
    b.attach();
    RUN_UNTIL(rig, b.closed);
    CHECK(MUST(b.closed).code != Errc::closed);
}

TEST(a_link_that_nobody_accepts_ends) {
    Rig rig;
    Transport& caller = rig.open();
    End a;
    a.link = MUST(caller.dial(rig.open().addresses().front()));
    a.attach();
    RUN_UNTIL(rig, a.closed);
    CHECK(MUST(a.closed).code != Errc::timed_out);
}

// One death, met in each state that a link can be in.
TEST(a_killed_peer_is_noticed) {
    Rig rig;
    rig.settings.silence_limit = 4s;
    const Address address = rig.start_echo();
    Transport& transport = rig.open();
    End busy, quiet, late;
    for (End* end : {&busy, &quiet}) {
        end->link = MUST(transport.dial(address));
        end->attach();
        end->send(0, pattern(2 * MiB));
        RUN_UNTIL(rig, !end->frames.empty());
        check_beginning_of_flood(*end);
    }
    flood(busy);
    rig.kill_echo();
    flood(busy);
    quiet.send(1);
    if (auto link = transport.dial(address)) {
        late.link = std::move(*link);
        late.attach();
        late.send(0);
    }
    RUN_UNTIL(rig, busy.closed && quiet.closed && (late.closed || !late.link));
    CHECK(busy.settled() && busy.failures() > 0);
    CHECK(late.settled());

    // The transport is none the worse for it.
    End a, b;
    Transport& other = rig.open();
    other.on_accept([&](std::unique_ptr<Link> link) { b.link = std::move(link); });
    a.link = MUST(transport.dial(other.addresses().front()));
    RUN_UNTIL(rig, b.link);
}

// The peer answers probes afterwards, which must not pass for delivery.
TEST(after_a_stall_or_a_lost_packet_a_link_delivers_or_ends) {
    Rig rig;
    rig.settings.silence_limit = 4s;
    const Address address = rig.start_echo();
    End end;
    end.link = MUST(rig.open().dial(address));
    end.attach();
    end.send(0);
    RUN_UNTIL(rig, end.frames.size() == 1);
    rig.run_for(200ms);  // the last acknowledgements
    rig.disturb_echo(500ms, [&] {
        for (uint32_t tag = 1; tag < 4; ++tag) end.send(tag, pattern(5 * KiB, tag));
    });
    RUN_UNTIL(rig, end.frames.size() == 4 || end.closed);
    for (uint32_t tag = 1; tag < end.frames.size(); ++tag) {
        CHECK(end.frames[tag].payload.flatten().view() == pattern(5 * KiB, tag).view());
    }
    CHECK_EQ(end.closed.has_value(), Rig::kind() == "shuffled");
}

TEST(a_peer_that_is_only_slow_to_read_is_not_lost) {
    Rig rig;
    rig.settings.silence_limit = 4s;
    End a, b;
    rig.dial(a, b);
    a.attach();
    a.send(0, pattern(40 * KiB));
    rig.run_for(3s);
    b.attach();
    RUN_UNTIL(rig, !b.frames.empty() || b.closed);
    CHECK(!a.closed && !b.closed);
}

}  // namespace
}  // namespace pmix_custom::test
