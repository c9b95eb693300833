#include "io/worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "base/log.h"
#include "base/process.h"

namespace pmix_custom {

struct Worker::Queue {
    struct Job {
        Action call;
        Action done;
    };

    void serve() {
        std::unique_lock lock(mutex);
        for (;;) {
            changed.wait(lock, [this] { return loop == nullptr || !jobs.empty(); });
            if (loop == nullptr) return;
            const Action call = std::move(jobs.front().call);
            lock.unlock();
            try {
                call();
            } catch (const std::exception& error) {
                log::error("a background call failed: {}", error.what());
            }
            lock.lock();
            if (loop == nullptr) return;
            if (jobs.front().done) loop->post(std::move(jobs.front().done));
            jobs.pop_front();
            changed.notify_all();
        }
    }

    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Job> jobs;       // the first is being run
    EventLoop* loop = nullptr;  // null once the owner has gone
};

Worker::Worker(EventLoop& loop) : queue_(std::make_shared<Queue>()) {
    queue_->loop = &loop;
}

Worker::~Worker() {
    const std::lock_guard lock(queue_->mutex);
    queue_->loop = nullptr;
    queue_->jobs.clear();
    queue_->changed.notify_all();
}

void Worker::run(Action call, Action done) {
    if (!started_) thread_without_signals([queue = queue_] { queue->serve(); }).detach();
    started_ = true;
    const std::lock_guard lock(queue_->mutex);
    queue_->jobs.push_back({std::move(call), std::move(done)});
    queue_->changed.notify_all();
}

void Worker::drain() {
    std::unique_lock lock(queue_->mutex);
    queue_->changed.wait(lock, [this] { return queue_->jobs.empty(); });
}

}  // namespace pmix_custom
