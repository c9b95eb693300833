#include "srun/coordinator_thread.h"

#include <fcntl.h>

#include <csignal>

#include "base/process.h"
#include "base/text.h"
#include "coordinator/steps/request_routing.h"
#include "inspect/srun/stack_reports.h"
#include "inspect/srun/status.h"
#include "job/environment.h"
#include "quirks/pmi_clients.h"

namespace pmix_custom {
namespace {

// Only the job's variable asks for a summary, since the site's PMIxDebug is for the slurmd log.
bool wants_summary(const Environment& environment) {
    const auto settings = resolve_settings({}, {{"SLURM_PMIX_DEBUG", value_of(environment, "SLURM_PMIX_DEBUG")}});
    return settings && settings->debug;
}

}  // namespace

Result<std::unique_ptr<CoordinatorThread>> CoordinatorThread::start(const MakeSrun& make_srun, Options options) {
    auto loop = EventLoop::create();
    if (!loop) return failure_of(loop);
    std::unique_ptr<CoordinatorThread> self(new CoordinatorThread(std::move(*loop), make_srun, options));
    if (auto opened = self->open(options); !opened) return failure_of(opened);
    self->thread_ = thread_without_signals([thread = self.get()] { thread->run(); });
    return self;
}

CoordinatorThread::CoordinatorThread(std::unique_ptr<EventLoop> loop, const MakeSrun& make_srun, Options& options)
    : loop_(std::move(loop)),
      srun_(make_srun(*loop_)),
      transport_(*loop_, options.plan.settings.link_timeout()),
      coordinator_(*loop_, transport_, *srun_, std::move(options.plan)),
      siblings_(*loop_, coordinator_.plan().step),
      time_left_(*loop_, *srun_),
      names_(*loop_, coordinator_, siblings_),
      cross_step_collectives_(coordinator_, siblings_),
      spawner_(*loop_, coordinator_, siblings_, *srun_, options.srun),
      stack_reports_(*loop_, coordinator_, *srun_, coordinator_.plan().settings.stacks),
      trace_(coordinator_.plan().layout, wall_clock_us()),
      summarise_(wants_summary(options.srun.environment)) {
    route_requests(coordinator_, siblings_, *srun_, time_left_);
    serve_status(coordinator_, siblings_, options.order ? std::optional(options.order->parent) : std::nullopt);
    show_stack_of_crash(coordinator_, *srun_);
    coordinator_.agents().on<control::Trace>(
        [this](NodeId node, control::Trace trace) { trace_.add(node, std::move(trace)); });
    if (options.order) answer_to_parent(coordinator_, siblings_, *options.order);
}

Result<> CoordinatorThread::open(const Options& options) {
    const Coordinator::Plan& plan = coordinator_.plan();
    // Opened first, so that a bad path is found before the job has used its time.
    if (const std::string path = value_of(options.srun.environment, "SLURM_PMIX_TRACE"); !path.empty()) {
        trace_file_.reset(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
        if (!trace_file_) return fail_errno("SLURM_PMIX_TRACE=" + printable(path) + " can't be written");
    }
    // SrunPortRange is the one that a site has opened on this host.
    const auto port = transport_.listen(options.srun_ports ? options.srun_ports : plan.settings.port_range,
                                        plan.layout.node_count(), {});
    if (!port) return fail("srun has {}. Widen SrunPortRange or PMIxPortRange", port.error().message);

    Ticket::Details details;
    if (!plan.app_of_each_rank) details.layout = plan.layout.encode();
    details.universe_size = std::max(options.srun.shape.universe, plan.layout.size());
    details.srun_ports = options.srun_ports;
    details.traced = summarise_ || trace_file_;
    details.ending = plan.ending;
    details.leaves_the_network = !options.order && pmi_clients::pyxis_leaves_the_network(options.srun.environment);
    details.commands = options.commands;
    if (options.order) {
        details.gpus_per_task = options.order->shape.gpus_per_task;
        details.parent = options.order->parent;
        details.programs = options.order->programs;
    }
    Ticket ticket;
    ticket.step = plan.step;
    ticket.port = *port;
    ticket.secret = plan.secret;
    ticket.ranks = plan.layout.size();
    ticket.set_details(std::move(details));
    ticket_ = ticket.to_text();
    return {};
}

CoordinatorThread::~CoordinatorThread() {
    if (!thread_.joinable()) return;
    loop_->post([this] { loop_->stop(); });
    thread_.join();
}

void CoordinatorThread::run() {
    const Result<> outcome = loop_->run();
    if (outcome) return;
    crashed_ = true;
    srun_->print("srun's coordinator failed: " + outcome.error().message + ". Check srun's memory and file limits.");
    srun_->signal_step(SIGKILL);
}

ExitCode CoordinatorThread::finish() {
    loop_->post([this] {
        coordinator_.finish(
            [this] { spawner_.await_children([this] { siblings_.leave([this] { loop_->stop(); }); }); });
    });
    thread_.join();
    report_trace();
    srun_->flush();
    return crashed_ ? ExitCode{1} : coordinator_.arbiter().exit_code();
}

void CoordinatorThread::report_trace() {
    if (summarise_) {
        for (const std::string& line : trace_.summary()) srun_->print(line);
    }
    if (!trace_file_) return;
    if (auto written = write_all(trace_file_, trace_.to_json()); !written) {
        srun_->print("can't write the trace: " + written.error().message + ".");
    }
}

}  // namespace pmix_custom
