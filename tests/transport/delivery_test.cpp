// What arrives, and in which order.
#include <sys/resource.h>

#include <numeric>
#include <random>

#include "rig.h"

namespace pmix_custom::test {
namespace {

std::vector<uint32_t> count_to(size_t count) {
    std::vector<uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

void send_all(End& end, const std::vector<Rope>& payloads) {
    for (uint32_t i = 0; i < payloads.size(); ++i) end.send(i, payloads[i]);
}

void expect_all(Rig& rig, const End& from, const End& to, const std::vector<Rope>& payloads) {
    RUN_UNTIL(rig, (to.frames.size() >= payloads.size() && from.settled()) || to.closed);
    if (to.closed) FAIL("the link ended: {}", to.closed->message);
    CHECK_EQ(to.tags(), count_to(payloads.size()));
    for (size_t i = 0; i < payloads.size(); ++i) CHECK_EQ(to.frames[i].payload.flatten(), payloads[i].flatten());
    CHECK_EQ(from.failures(), 0);
    CHECK_EQ(from.link->queued_bytes(), 0);
}

// Mostly small, some large, and in any number of parts.
std::vector<Rope> mixture(size_t count, uint32_t seed) {
    const Bytes source = pattern(MiB, seed);
    std::mt19937 random(seed);
    std::vector<Rope> payloads(count);
    for (Rope& payload : payloads) {
        for (auto parts = random() % 5; parts > 0; --parts) {
            const size_t longest = size_t{1} << (random() % 19);
            payload.append(source.slice(random() % (512 * KiB), random() % longest));
        }
    }
    return payloads;
}

TEST(every_size_up_to_64_mib_arrives_intact) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    const Bytes source = pattern(64 * MiB);
    std::vector<Rope> payloads;
    for (const size_t edge : {size_t{1}, size_t{7952}, 16 * KiB, 32 * KiB, 64 * KiB, 256 * KiB, MiB, 4 * MiB}) {
        for (const size_t size : {edge - 1, edge, edge + 1}) payloads.emplace_back(source.slice(payloads.size(), size));
    }
    payloads.emplace_back(source);
    send_all(a, payloads);
    expect_all(rig, a, b, payloads);
}

TEST(frames_keep_their_order_in_both_directions_at_once) {
    for (const bool busy : {false, true}) {
        Rig rig;
        rig.loop().set_busy_polling(busy);
        End a, b;
        rig.connect(a, b);
        const auto there = mixture(500, 1);
        const auto back = mixture(500, 2);
        send_all(a, there);
        send_all(b, back);
        expect_all(rig, a, b, there);
        expect_all(rig, b, a, back);
    }
}

TEST(a_payload_of_thousands_of_parts_arrives_as_one) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    const Bytes source = pattern(MiB);
    Rope rope;
    for (size_t i = 0; i < 5000; ++i) rope.append(source.slice(i, i % 1000 == 500 ? 100 * KiB : i % 90));
    send_all(a, {rope});
    expect_all(rig, a, b, {rope});
}

TEST(sends_made_before_the_connection_exists_wait_for_it) {
    Rig rig;
    Transport& caller = rig.open();
    Transport& callee = rig.open();
    End a, b;
    callee.on_accept([&](std::unique_ptr<Link> link) {
        b.link = std::move(link);
        b.attach();
    });
    a.link = MUST(caller.dial(callee.addresses().front()));
    a.attach();
    const auto payloads = mixture(50, 3);
    send_all(a, payloads);
    expect_all(rig, a, b, payloads);
}

TEST(nothing_is_delivered_or_lost_before_attach) {
    Rig rig;
    End a, b;
    rig.dial(a, b);
    b.attach();
    const auto payloads = mixture(100, 4);
    send_all(b, payloads);
    rig.run_for(50ms);
    CHECK(a.frames.empty());
    a.attach();
    expect_all(rig, b, a, payloads);
}

TEST(a_link_is_handed_over_between_two_frames) {
    Rig rig;
    End a, first, second;
    rig.dial(a, first);
    a.attach();
    first.attach({.max_payload_bytes = 100 * KiB});
    first.after_frame = [&] {
        second.link = std::move(first.link);
        second.attach();
    };
    a.send(99, pattern(100 * KiB));
    const std::vector<Rope> payloads = {pattern(MiB), {}, pattern(10)};
    send_all(a, payloads);
    expect_all(rig, a, second, payloads);
    CHECK_EQ(first.tags(), std::vector<uint32_t>{99});
}

TEST(urgent_frames_overtake_a_large_one_and_keep_their_own_order) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    const Bytes large = pattern(48 * MiB);
    a.send(3, large);
    a.send(4);
    a.send(0, pattern(max_urgent_payload_bytes), Priority::urgent);
    a.send(1, {}, Priority::urgent);
    a.send(2, pattern(9), Priority::urgent);
    expect_all(rig, a, b, {pattern(max_urgent_payload_bytes), {}, pattern(9), large, {}});
}

TEST(an_urgent_frame_that_is_too_large_fails_alone) {
    Rig rig;
    End a, b;
    rig.connect(a, b);
    a.send(1, pattern(max_urgent_payload_bytes + 1), Priority::urgent);
    a.send(2);
    RUN_UNTIL(rig, a.settled() && !b.frames.empty());
    CHECK_EQ(ERROR_OF(a.outcomes[0]).code, Errc::too_large);
    CHECK_EQ(b.tags(), std::vector<uint32_t>{2});
}

TEST(a_receiver_that_does_not_read_holds_the_sender_back) {
    Rig rig;
    rig.settings.silence_limit = 20s;
    for (const size_t size : {4 * KiB, MiB}) {
        End a, b;
        rig.dial(a, b);
        a.attach();
        const std::vector<Rope> payloads(48 * MiB / size, pattern(size));
        send_all(a, payloads);
        rig.run_for(100ms);
        CHECK_LE(a.outcomes.size(), payloads.size() / 2);
        CHECK_LE(24 * MiB, a.link->queued_bytes());
        b.attach();
        expect_all(rig, a, b, payloads);
    }
}

TEST(many_links_at_once_stay_apart) {
    Rig rig;
    std::vector<End> callers(24), callees(24);
    for (size_t i = 0; i < callers.size(); ++i) rig.connect(callers[i], callees[i]);
    std::vector<std::vector<Rope>> payloads;
    for (End& caller : callers) send_all(caller, payloads.emplace_back(mixture(20, payloads.size())));
    for (size_t i = 0; i < callers.size(); ++i) expect_all(rig, callers[i], callees[i], payloads[i]);
}

TEST(an_idle_link_lets_the_process_sleep) {
    Rig rig;
    const Address echo = rig.start_echo();
    End end;
    end.link = MUST(rig.open().dial(echo));
    end.attach();
    end.send(0, pattern(MiB));
    RUN_UNTIL(rig, !end.frames.empty() && end.settled());
    rig.run_for(1200ms);  // the last acknowledgements

    const auto usage = [] {
        rusage used{};
        getrusage(RUSAGE_SELF, &used);
        return std::pair(used.ru_nvcsw, std::clock());
    };
    const auto [sleeps_before, cpu_before] = usage();
    rig.run_for(500ms);
    const auto [sleeps, cpu] = usage();
    // An end of a fabric looks every 50 ms, and may sleep twice for a look, as the loop's clock moves in the kernel's
    // ticks. That makes about 20 sleeps. Without its descriptor it would look five times as often.
    // TCP and the relay never look.
    const int ends_in_this_process = rig.is_simulated() ? 2 : 1;
    const bool is_fabric = Rig::kind() != "tcp" && Rig::kind() != "relay";
    CHECK_LE(sleeps - sleeps_before, is_fabric ? 30 * ends_in_this_process : 5);
    CHECK_LE(cpu - cpu_before, CLOCKS_PER_SEC / 20);  // spinning would take ten times that
}

}  // namespace
}  // namespace pmix_custom::test
