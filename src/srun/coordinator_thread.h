// A coordinator with its services, its listeners, its loop and the thread that runs them.
#pragma once

#include <memory>
#include <thread>

#include "coordinator/coordinator.h"
#include "coordinator/spawn/spawner.h"
#include "coordinator/steps/cross_step_collectives.h"
#include "coordinator/steps/names.h"
#include "coordinator/steps/request_routing.h"
#include "inspect/srun/stack_reports.h"
#include "inspect/srun/trace.h"
#include "io/event_loop.h"
#include "protocol/ticket.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {

class CoordinatorThread {
public:
    struct Options {
        Coordinator::Plan plan;
        std::optional<PortRange> srun_ports;
        std::vector<TaskCommand> commands;
        SrunContext srun;
        std::optional<SpawnOrder> order;  // if the step is spawned
    };

    using MakeSrun = std::function<std::unique_ptr<Srun>(EventLoop&)>;

    static Result<std::unique_ptr<CoordinatorThread>> start(const MakeSrun& make_srun, Options options);
    ~CoordinatorThread();

    const std::string& ticket() const { return ticket_; }

    // For when Slurm has seen every task end. The call takes a moment at most, unless steps that this one spawned are
    // still running.
    ExitCode finish();

private:
    CoordinatorThread(std::unique_ptr<EventLoop> loop, const MakeSrun& make_srun, Options& options);
    Result<> open(const Options& options);
    void run();
    void report_trace();

    std::unique_ptr<EventLoop> loop_;
    std::unique_ptr<Srun> srun_;
    TcpTransport transport_;
    Coordinator coordinator_;
    Siblings siblings_;
    TimeLeft time_left_;
    NameService names_;
    CrossStepCollectives cross_step_collectives_;
    Spawner spawner_;
    StackReports stack_reports_;
    StepTrace trace_;
    Fd trace_file_;
    bool summarise_ = false;
    std::string ticket_;
    bool crashed_ = false;
    std::thread thread_;
};

}  // namespace pmix_custom
