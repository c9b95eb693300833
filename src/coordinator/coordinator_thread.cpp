#include "coordinator/coordinator_thread.h"

#include <sys/resource.h>

#include "base/thread.h"

namespace pmix_custom {
namespace {

// srun has one connection per node for stdio, and we add one.
Result<> ensure_descriptors(uint32_t nodes) {
    const rlim_t needed = 2 * rlim_t{nodes} + 64;
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return fail_errno("getrlimit");
    if (limit.rlim_max < needed) {
        return fail("srun needs {} open files for {} nodes, and its limit is {}. Raise it with ulimit -Hn", needed, nodes,
                    limit.rlim_max);
    }
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return {};
}

}  // namespace

Result<std::unique_ptr<CoordinatorThread>> CoordinatorThread::start(Srun& srun, Options options) {
    const Layout& layout = options.plan.layout;
    const uint32_t nodes = layout.node_count();
    if (auto enough = ensure_descriptors(nodes); !enough) return failure_of(enough);
    auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);

    Ticket ticket;
    ticket.step = options.plan.step;
    ticket.secret = options.plan.secret;
    ticket.ranks = layout.size();
    Ticket::Details details;
    if (!options.plan.app_of_each_rank) details.layout = layout.encode();
    details.universe_size = std::max(options.allocation.total_cpus(), layout.size());
    ticket.set_details(std::move(details));

    const std::optional<PortRange> ports = options.ports;
    std::unique_ptr<CoordinatorThread> self(new CoordinatorThread(std::move(*loop), srun, std::move(options)));
    const auto port = self->transport_.listen(ports, nodes, {});
    if (!port) return fail("srun has {}. Widen SrunPortRange or PMIxPortRange", port.error().message);
    ticket.port = *port;
    self->ticket_ = ticket.to_text();
    self->thread_ = thread_without_signals([thread = self.get()] { thread->run(); });
    return self;
}

CoordinatorThread::CoordinatorThread(std::unique_ptr<EventLoop> loop, Srun& srun, Options options)
    : loop_(std::move(loop)),
      srun_(srun),
      transport_(*loop_, options.settings.silence_limit),
      coordinator_(*loop_, transport_, srun, std::move(options.plan)) {}

CoordinatorThread::~CoordinatorThread() {
    if (!thread_.joinable()) return;
    loop_->post([this] { loop_->stop(); });
    thread_.join();
}

void CoordinatorThread::run() {
    const Result<> outcome = loop_->run();
    if (outcome) return;
    exit_code_ = 1;
    srun_.print("srun's coordinator failed: " + outcome.error().message + ". Check srun's memory and file limits.");
    srun_.kill_step();
}

int CoordinatorThread::finish() {
    loop_->post([this] {
        coordinator_.finish([this](int exit_code) {
            exit_code_ = exit_code;
            loop_->stop();
        });
    });
    thread_.join();
    return exit_code_;
}

}  // namespace pmix_custom
