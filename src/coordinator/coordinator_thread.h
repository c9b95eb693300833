#pragma once

#include <memory>
#include <thread>

#include "coordinator/allocation.h"
#include "coordinator/coordinator.h"
#include "io/event_loop.h"
#include "job/ticket.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

// A coordinator with its listener, its loop and the thread that runs them.
class CoordinatorThread {
public:
    struct Options {
        Coordinator::Plan plan;
        Settings settings;
        std::optional<PortRange> ports;
        Allocation allocation;
    };

    static Result<std::unique_ptr<CoordinatorThread>> start(Srun& srun, Options options);
    ~CoordinatorThread();

    const std::string& ticket() const { return ticket_; }

    // Blocks for a moment at most. See Coordinator::finish.
    int finish();

private:
    CoordinatorThread(std::unique_ptr<EventLoop> loop, Srun& srun, Options options);
    void run();

    std::unique_ptr<EventLoop> loop_;
    Srun& srun_;
    TcpTransport transport_;
    Coordinator coordinator_;
    std::string ticket_;
    int exit_code_ = 0;
    std::thread thread_;
};

}  // namespace pmix_custom
