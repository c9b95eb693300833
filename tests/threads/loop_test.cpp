// The handoff from other threads to the loop's. CI runs these under ThreadSanitizer.
#include <atomic>
#include <future>
#include <thread>

#include "base/log.h"
#include "io/event_loop.h"
#include "support/check.h"

namespace pmix_custom {
namespace {

TEST(posted_work_arrives_whole_and_in_order) {
    constexpr size_t thread_count = 4;
    constexpr size_t posts_each = 5000;
    const auto loop = MUST(EventLoop::create());
    std::array<size_t, thread_count> next{};
    size_t total = 0;
    std::vector<std::jthread> threads;
    for (size_t thread = 0; thread < thread_count; ++thread) {
        threads.emplace_back([&, thread] {
            for (size_t i = 0; i < posts_each; ++i) {
                loop->post([&, thread, payload = Bytes(std::to_string(i))] {
                    CHECK_EQ(payload.view(), std::to_string(next.at(thread)++));
                    if (++total == thread_count * posts_each) loop->stop();
                });
            }
        });
    }
    MUST(loop->run());
    CHECK_EQ(total, thread_count * posts_each);
}

// Each post finds the loop asleep or about to be, so a lost wake-up would hang.
TEST(every_post_wakes_the_loop) {
    const auto loop = MUST(EventLoop::create());
    int count = 0;
    const std::jthread caller([&] {
        for (int i = 1; i <= 1000; ++i) {
            const auto done = std::make_shared<std::promise<void>>();
            const std::future<void> reply = done->get_future();
            loop->post([&count, done] {
                ++count;
                done->set_value();
            });
            reply.wait();
            CHECK_EQ(count, i);
        }
        loop->post([&] { loop->stop(); });
    });
    MUST(loop->run());
}

TEST(any_thread_may_log_while_the_level_changes) {
    static std::atomic<int> lines = 0;
    const log::Sink count_line = [](log::Level, std::string_view) { ++lines; };
    log::direct_to(count_line, log::Level::error);
    {
        const std::jthread writer([] {
            for (int i = 0; i < 1000; ++i) log::error("line {}", i);
        });
        for (int i = 0; i < 1000; ++i) log::direct_to(count_line, i % 2 == 0 ? log::Level::info : log::Level::debug);
    }
    CHECK_EQ(lines.load(), 1000);
}

}  // namespace
}  // namespace pmix_custom
