#include "agent/agent.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "agent/peer_transport.h"
#include "job/environment.h"
#include "protocol/slurmd_log.h"
#include "transport/tcp/endpoint.h"

namespace pmix_custom {
namespace {

// A task that is slow to reach its hook holds up the others for this long. It is still served when it comes.
constexpr Duration straggler_timeout = 5s;

std::vector<Fd> set_descriptors_aside() {
    std::vector<Fd> descriptors(32);
    for (Fd& descriptor : descriptors) descriptor.reset(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    return descriptors;
}

// Bounds the agent's data, whether or not a cgroup charges it to the job. A fence is held by us, by libpmix's store and
// by libpmix's reply to the clients.
void limit_memory_for(const Settings& settings, uint32_t tasks) {
    const rlim_t bytes = (rlim_t{2} << 30U) + 4 * rlim_t{settings.max_fence_bytes} + 2048 * rlim_t{tasks};
    rlimit limit{};
    if (getrlimit(RLIMIT_DATA, &limit) != 0 || limit.rlim_max <= bytes) return;
    limit = {bytes, bytes};
    setrlimit(RLIMIT_DATA, &limit);
}

}  // namespace

Agent::Agent(EventLoop& loop, launch::SiteInfo site, FromKeeper from_keeper)
    : loop_(loop),
      clock_(loop),
      site_(std::move(site)),
      from_keeper_(std::move(from_keeper)),
      began_(loop.now()),
      low_descriptors_(set_descriptors_aside()),
      waiting_(loop),
      calls_watch_(loop.when_readable(launch::calls_fd, [this] { on_call(); })),
      lifeline_watch_(loop.when_readable(launch::lifeline_fd, [this] { on_lifeline(); })),
      exits_watch_(loop.when_readable(launch::exits_fd, [this] { on_exits(); })),
      straggler_timer_(loop.timer([this] {
          stragglers_given_up_ = true;
          start_if_ready();
      })) {}

Result<> Agent::run(Hook first) {
    // slurmstepd's reports of exits name local ranks, which mean nothing until we have the layout.
    exits_watch_->enable(false);
    missing_tasks_.emplace(loop_, std::move(from_keeper_.of_slurmstepd), first.call.local_tasks, [this] {
        no_more_hooks_ = stragglers_given_up_ = true;
        if (runtime_) return runtime_->no_more_hooks();
        start_if_ready();
    });
    take(std::move(first));
    // On an error the keeper tells srun, and cleans up.
    if (Result<> outcome = loop_.run(); !outcome) return outcome;
    // Slurm's switch plugins take the fabric back before fini().
    if (runtime_) runtime_->close_network();
    // Until fini(), a task's stray children may still be making files.
    await(launch::lifeline_fd, POLLRDHUP, no_deadline);
    from_keeper_.directory.remove_files();
    return {};
}

void Agent::on_call() {
    auto hook = Hook::receive({});
    if (hook) return take(std::move(*hook));
    if (hook.error().code == Errc::closed) return calls_watch_->enable(false);
    log::error("{}", hook.error().message);
}

void Agent::take(Hook hook) {
    missing_tasks_->called(hook.task.pid);
    if (failure_) return hook.refuse(*failure_);
    auto hello = hook.read_hello();
    if (runtime_) return runtime_->admit(std::move(hook));

    const launch::TaskCall call = hook.call;
    waiting_.add(std::move(hook));
    if (!hello) return refuse_all("a task's hook said nothing: " + hello.error().message);
    cpus_[call.rank] = std::move(hello->cpus);
    straggler_timer_->start(straggler_timeout);
    if (!uplink_) {
        if (auto read = read_instructions(*hello, call); !read) return refuse_all(read.error().message);
        if (!details_.layout) return fetch_layout();
        set_layout(*details_.layout);
    }
    start_if_ready();
}

Result<> Agent::read_instructions(const launch::TaskHello& hello, const launch::TaskCall& call) {
    first_call_ = call;
    working_directory_ = hello.directory;
    auto ticket = Ticket::from_text(hello.ticket);
    auto details = ticket.and_then([](const Ticket& read) { return read.details(); });
    if (!details) return failure_of(details);
    auto settings = resolve_settings(site_.mpi_conf, hello.environment);
    if (!settings) return failure_of(settings);
    ticket_ = std::move(*ticket);
    details_ = std::move(*details);
    settings_ = std::move(*settings);
    if (details_.leaves_the_network && settings_.pmi == PmiAccess::port) settings_.pmi = PmiAccess::descriptor;
    pmix::choose_store(settings_, site_.store_variable);
    limit_memory_for(settings_, first_call_.step_tasks);

    // Slurm 23.02 and 23.11 do not tell slurmstepd of SrunPortRange.
    if (!site_.srun_ports) site_.srun_ports = details_.srun_ports;
    slurmd_log::open(site_.log_level, settings_.debug);
    for (const std::string& warning : settings_.ignored) log::info("{}", warning);
    loop_.set_busy_polling(settings_.busy_poll);
    for (const auto& [name, value] : settings_.transport_environment) setenv(name.c_str(), value.c_str(), 1);
    for (const auto& [name, value] : hello.environment) {
        if (passes_to_libraries(name)) setenv(name.c_str(), value.c_str(), 1);
    }
    std::string base = settings_.tmp_base.empty() ? site_.tmp_directory : settings_.tmp_base;
    // Stock makes its directory as root, so a site's place for it need not be open to users.
    const bool is_sites = value_of(hello.environment, "SLURM_PMIX_TMPDIR").empty();
    if (is_sites && access(base.c_str(), W_OK) != 0 && errno == EACCES)
        base = from_keeper_.directory.visible_path().value_or("/tmp");
    auto tmp_directory = from_keeper_.directory.make_tmp_directory(base, first_call_.step);
    if (!tmp_directory) return failure_of(tmp_directory);
    tmp_directory_ = std::move(*tmp_directory);

    control_transport_.emplace(loop_, settings_.link_timeout());
    uplink_ = std::make_unique<Uplink>(loop_, clock_, *control_transport_, ticket_,
                                       Uplink::Options{tcp::endpoint_text(site_.srun_host, ticket_.port),
                                                       peer_for_agent(first_call_.rank), settings_.link_timeout()});
    return {};
}

// A heterogeneous step's layout comes only when every node has asked for it, so this is a wait for the others.
void Agent::fetch_layout() {
    uplink_->ask(control::GetLayout{}, no_deadline, [this](const Result<Bytes>& layout) {
        layout_timer_.reset();
        if (!layout) return refuse_all("can't reach srun: " + layout.error().message);
        set_layout(*layout);
        start_if_ready();
    });
    layout_timer_ = loop_.timer([this, since = loop_.now(), next_notice = timing::first_notice]() mutable {
        const Duration waited = loop_.now() - since;
        const auto outage = uplink_->outage();
        if (outage && outage->last_failure - outage->since >= settings_.silence_limit) {
            return refuse_all("can't reach srun: " + outage->reason);
        }
        if (waited >= settings_.timeout) return tell_of_late_layout(waited);
        if (waited >= next_notice) {
            next_notice *= 2;
            tell_of_late_layout(waited);
        }
        layout_timer_->start(timing::look_when_busy);
    });
    layout_timer_->start(timing::look_when_busy);
}

void Agent::tell_of_late_layout(Duration waited) {
    const auto waited_ms = static_cast<uint32_t>(std::min<int64_t>(waited / 1ms, UINT32_MAX));
    control::Overdue overdue{{Activity::launch, RankSet::all(ticket_.ranks), {}, waited_ms}, {}};
    const auto limit = static_cast<uint32_t>(settings_.timeout.count());
    if (waited >= settings_.timeout) overdue.expired = {control::TimeLimit::Kind::setting, limit};
    uplink_->ask(overdue, timing::after_watchdog, [this, overdue, limit](const Result<Empty>&) {
        if (overdue.expired)
            refuse_all(fmt::format("the step's other nodes did not start within PMIxTimeout={}", limit));
    });
}

void Agent::set_layout(const Bytes& encoded) {
    auto layout = Layout::decode(encoded);
    if (!layout || first_call_.rank >= layout->size()) return refuse_all("srun sent a malformed layout");
    // Slurm numbers the nodes of a heterogeneous step in two different ways, but the ranks in only one.
    const NodeId self = layout->node_of(first_call_.rank);
    step_.emplace(Step{ticket_.step, std::move(*layout), settings_, self, details_.universe_size, details_.parent,
                       details_.programs, details_.ending, details_.commands, details_.gpus_per_task});
}

// Locality needs every local task's CPUs.
void Agent::start_if_ready() {
    if (failure_ || runtime_ || !step_ || (waiting_.size() < first_call_.local_tasks && !stragglers_given_up_)) return;
    straggler_timer_->cancel();
    if (auto started = start(); !started) return refuse_all(started.error().message);
    for (Hook& hook : waiting_.take()) runtime_->admit(std::move(hook));
    on_exits();
    exits_watch_->enable(true);
    if (no_more_hooks_) runtime_->no_more_hooks();
    log::debug("wire-up of step {}: node {} of {}, with {} of {} ranks, over {}, ready in {:.1f} ms",
               to_string(step_->id), step_->self, step_->layout.node_count(), step_->local_ranks().size(),
               step_->layout.size(), to_string(settings_.transport), milliseconds(loop_.now() - began_));
}

Result<> Agent::start() {
    auto transport = open_transport(loop_, *step_, site_, *uplink_);
    if (!transport) return failure_of(transport);
    auto node_ranks = NodeRanks::claim(step_->id.job, step_->local_ranks().size());
    if (!node_ranks) return failure_of(node_ranks);
    pmix::Server::Options options{from_keeper_.directory.visible_path().value_or(tmp_directory_),
                                  tmp_directory_,
                                  working_directory_,
                                  std::move(from_keeper_.topology),
                                  std::move(cpus_),
                                  node_ranks->numbers(),
                                  std::move(low_descriptors_)};

    runtime_ = std::make_unique<NodeRuntime>(NodeRuntime::Parts{
        loop_, clock_, *uplink_, *step_, std::move(*transport), std::move(*node_ranks), site_.node_address,
        ticket_.secret, details_.traced, site_.reports_exits, began_, [this] { leave(); }});
    return runtime_->start(std::move(options));
}

// We stay until fini(), so that the coordinator hears the hook's explanation before it sees us go.
void Agent::refuse_all(const std::string& reason) {
    if (!failure_) log::error("can't start the step: {}", reason);
    failure_ = failure_.value_or(reason);
    for (const Hook& hook : waiting_.take()) hook.refuse(*failure_);
}

void Agent::on_exits() {
    // Each record is written whole, and a pipe keeps it so.
    std::array<char, launch::TaskExit::encoded_bytes> record{};
    ssize_t size = 0;
    while ((size = read(launch::exits_fd, record.data(), record.size())) > 0) {
        const auto exit = wire::decode<launch::TaskExit>(Bytes(std::string(record.data(), static_cast<size_t>(size))));
        if (exit) runtime_->task_reaped(*exit);
    }
    if (size == 0) exits_watch_->enable(false);
}

void Agent::on_lifeline() {
    lifeline_watch_->enable(false);
    char farewell = 0;
    if (read(launch::lifeline_fd, &farewell, 1) != 1 && uplink_) {
        const auto here = step_ ? step_->local_ranks() : std::span<const Rank>();
        const std::string ranks =
            step_ ? step_->layout.describe(RankSet::of({here.begin(), here.end()})) : site_.node_name;
        uplink_->report(
            {fmt::format("the slurmstepd of {} died. Check that node's slurmd log and kernel log.", ranks), 1, true});
        // Without slurmstepd, nobody else would end the tasks.
        if (runtime_) runtime_->tasks().signal_all(SIGKILL);
    } else if (runtime_) {
        on_exits();
        runtime_->tasks().all_reaped();
        runtime_->no_more_hooks();
    }
    // leave() is queued after the pending ends of tasks, so that srun hears of those first.
    loop_.post([this] { leave(); });
}

void Agent::leave() {
    if (std::exchange(leaving_, true)) return;
    const auto stop = [this] { loop_.stop(); };
    if (runtime_) return runtime_->leave(stop);
    if (uplink_) return uplink_->leave(timing::brief_goodbye, stop);
    stop();
}

}  // namespace pmix_custom
