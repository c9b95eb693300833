#include "sim/whole_step.h"

#include <csignal>

#include "sim/clients.h"
#include "support/check.h"

namespace pmix_custom::sim {
namespace {

Ticket whole_steps_ticket() {
    Ticket ticket;
    ticket.step = {7, 0};
    ticket.secret = {1, 2, 3};
    return ticket;
}

// The bridge does not wait for one of Open MPI's keys, so half are of that kind.
std::string key_of(const Deed& deed) {
    return fmt::format("{}{}", deed.value % 2 == 0 ? "key" : "btl.", deed.value);
}

std::string value_of(const Deed& deed, Rank owner, uint32_t version) {
    return fmt::format("{}/{}/{}", key_of(deed), owner, version);
}

}  // namespace

// A node's tasks, and its agent for as long as that lives.
class WholeStep::Host {
public:
    struct Task {
        size_t next = 0;
        std::optional<int> wait_status;
        std::optional<Duration> saves_for;
        bool saving = false;
        bool is_doomed = false;
        std::optional<int> program_status;  // behind a wrapper
    };

    Host(WholeStep& whole, NodeId node) : step(whole), id(node), keeper_loop(whole.scheduler_) {
        for (const Rank rank : step.plan_.layout.ranks_on(id)) tasks[rank] = {};
        if (step.plan_.cgroups) cgroups.emplace(*step.plan_.cgroups, step.random_.percent(50) ? "step_0" : "step_0+1");
    }

    void proceed(Rank rank);
    void call(Rank rank, const Deed& deed);
    void check_value(const Deed& get, const std::optional<std::string>& found);
    void proceed_after(Duration time, Rank rank) {
        step.tasks_loop_.after(time, [this, rank] {
            if (!tasks.at(rank).saving) proceed(rank);
        });
    }
    void end_program(Rank rank, int wait_status);
    void end_task(Rank rank, int wait_status);
    void signal_all(int signal);
    void report_agent_ended(std::optional<int> wait_status);
    bool all_ended() const {
        return std::all_of(tasks.begin(), tasks.end(), [](const auto& task) { return task.second.wait_status; });
    }

    WholeStep& step;
    NodeId id;
    bool started = false;
    bool is_down = false;
    std::optional<FakeCgroups> cgroups;
    std::map<Rank, Task> tasks;
    std::unique_ptr<Agent> agent;
    SimLoop keeper_loop;
    std::unique_ptr<Transport> keepers_transport;
    std::unique_ptr<Uplink> keepers_link;
};

class WholeStep::Agent final : public TaskControl {
public:
    explicit Agent(Host& host)
        : host_(host),
          whole_(host.step),
          facts_{{7, 0}, whole_.plan_.layout, whole_.plan_.settings, host.id, 0, {}, {}, whole_.plan_.ending},
          loop_(whole_.scheduler_),
          clock_(loop_),
          control_(whole_.network_.dialling_transport(loop_, host.id)),
          uplink_(loop_, clock_, *control_, whole_steps_ticket(),
                  {Network::address_of(srun_host), peer_for_agent(facts_.local_ranks().front()),
                   facts_.settings.link_timeout()}),
          network_(loop_, clock_, facts_, whole_steps_ticket().secret, uplink_,
                   facts_.settings.transport == TransportKind::relay ? open_relay(loop_, host.id, uplink_)
                                                                     : whole_.network_.transport(loop_, host.id)),
          node({loop_, clock_, facts_, uplink_, network_, *this, false,
                [this](std::string_view message) { whole_.node_messages_.emplace_back(message); },
                [this](const FailureRecord& record) { whole_.records_[host_.id] = record; }}) {
        const Plan& plan = whole_.plan_;
        const bool takes_short_cut = !plan.takes_short_cut.empty() && plan.takes_short_cut.at(host.id);
        clients =
            plan.speaks_pmi ? pmi_clients(node, loop_) : pmix_clients(node, loop_, whole_.random_, takes_short_cut);
        uplink_.messenger().on<control::Died>([this](PeerId, const control::Died& dead) {
            RankSet& heard = whole_.deaths_heard_[host_.id];
            heard = heard.with(dead.by_signal).with(dead.otherwise);
        });
        clients->are_wrapped = plan.wrapper != Wrapper::none;
        if (host.cgroups) memory_kills_ = host.cgroups->reader();
        for (const Rank rank : facts_.local_ranks()) node.local_ranks.started(rank, 100 + rank);
        node.join("4.2");
    }

    void task_ended(Rank rank, int wait_status) {
        clients->vanish(rank);
        // A real task takes longer to exit than libpmix's thread takes to pass on what it has done.
        loop_.after(1ms, [=, this] { report_end(rank, wait_status); });
    }

    void report_end(Rank rank, int wait_status) {
        node.local_ranks.ended(rank, whole_.plan_.statuses_known ? std::optional(wait_status) : std::nullopt);
        if (++ended_ < facts_.local_ranks().size()) return;
        node.leave_peers([this] { node.leave_coordinator([this] { host_.agent.reset(); }); });
    }

    void terminate(Duration drain, Duration grace, bool ask_first) override {
        const auto send = [this](int signal) {
            whole_.signals_from_agents_ += host_.all_ended() ? 0 : 1;
            host_.signal_all(signal);
        };
        if (ask_first) loop_.after(drain, [send] { send(SIGTERM); });
        loop_.after(drain + grace, [send] { send(SIGKILL); });
    }
    bool is_running(Rank rank) const override { return !host_.tasks.at(rank).wait_status; }
    bool is_dying(Rank rank, bool or_program) const override {
        const Host::Task& task = host_.tasks.at(rank);
        return task.wait_status || (or_program && (task.is_doomed || task.program_status));
    }
    std::optional<int> status_of_program(Rank rank) const override {
        return whole_.plan_.statuses_known ? host_.tasks.at(rank).program_status : std::nullopt;
    }
    std::optional<MemoryKills::Count> take_memory_kills() override {
        return memory_kills_ ? std::optional(memory_kills_->take_new(loop_.now())) : std::nullopt;
    }
    control::MemoryKill describe_memory_kill(const std::vector<Rank>& survivors) const override {
        return memory_kills_.value().describe(static_cast<uint32_t>(survivors.size()), survivors.size() << 20U);
    }
    void observe(std::function<void(const control::Observation&)> done) override { done({}); }
    void sample_stacks(std::optional<Rank> only, PictureHandler done) override {
        if (!whole_.sample_stacks) return done({});
        whole_.sample_stacks(host_.id, only, lifetime_.guard(std::move(done)));
    }
    void watch_ranks(Duration time, StillnessHandler done) override {
        whole_.watch_ranks(host_.id, time, lifetime_.guard(std::move(done)));
    }
    bool all_stopped() const override { return whole_.tasks_loop_.is_stopped(); }

private:
    Host& host_;
    WholeStep& whole_;
    Step facts_;
    SimLoop loop_;
    JobClock clock_;
    std::unique_ptr<Transport> control_;
    Uplink uplink_;
    PeerNetwork network_;
    size_t ended_ = 0;
    std::optional<MemoryKills> memory_kills_;
    Lifetime lifetime_;

public:
    Node node;
    std::unique_ptr<Clients> clients;
};

void WholeStep::Host::proceed(Rank rank) {
    Task& task = tasks.at(rank);
    const Script& script = step.plan_.scripts[rank];
    if (task.wait_status || task.program_status) return;
    if (task.next == script.size()) return end_program(rank, 0);
    const Deed deed = script[task.next++];
    if (deed.kind == Deed::Kind::work) return proceed_after(deed.time, rank);
    if (deed.kind == Deed::Kind::until)
        return proceed_after(std::max(TimePoint(deed.time) - step.scheduler_.now(), Duration()), rank);
    if (deed.kind == Deed::Kind::exit) return end_program(rank, deed.value);
    if (deed.kind == Deed::Kind::outgrow) {
        task.is_doomed = true;
        cgroups.value().kill_in_step(FakeCgroups::Limit::step);
        return step.tasks_loop_.after(deed.time, [this, rank] { end_program(rank, SIGKILL); });
    }
    // Without its agent, a call never returns.
    if (agent) call(rank, deed);
}

void WholeStep::Host::call(Rank rank, const Deed& deed) {
    Clients& clients = *agent->clients;
    const Action next = [this, rank] { proceed_after({}, rank); };
    switch (deed.kind) {
        case Deed::Kind::init:
            return clients.init(rank, next);
        case Deed::Kind::put:
            return clients.put(rank, key_of(deed), value_of(deed, rank, deed.version), next);
        case Deed::Kind::get:
            return clients.get(rank, deed.owner, key_of(deed), deed.immediate, [=, this](const auto& found) {
                check_value(deed, found);
                next();
            });
        case Deed::Kind::join: {
            const Round& round = step.plan_.rounds.at(static_cast<size_t>(deed.value));
            const auto is_member = [&](Rank other) { return round.id.ranks.contains(other); };
            const bool is_first = *std::ranges::find_if(step.plan_.layout.ranks_on(id), is_member) == rank;
            return clients.join(rank, round, [=, this] {
                step.rounds_checked_ += is_first ? 1 : 0;
                next();
            });
        }
        case Deed::Kind::finalize:
            return clients.finalize(rank, [=, this] {
                if (agent) agent->clients->vanish(rank);
                next();
            });
        case Deed::Kind::abort:
            return clients.abort(rank, deed.value, [=, this] {
                step.tasks_loop_.defer([=, this] { end_program(rank, deed.value << 8); });
            });
        default:
            clients.vanish(rank);
            return next();
    }
}

void WholeStep::Host::check_value(const Deed& get, const std::optional<std::string>& found) {
    ++step.gets_;
    CHECK_EQ(found.value_or("nothing"), get.version == 0 ? "nothing" : value_of(get, get.owner, get.version));
}

void WholeStep::Host::end_program(Rank rank, int wait_status) {
    const Wrapper wrapper = step.plan_.wrapper;
    if (wrapper == Wrapper::none) return end_task(rank, wait_status);
    if (tasks.at(rank).wait_status) return;
    tasks.at(rank).program_status = wait_status;
    if (agent) agent->clients->vanish(rank);
    const int passed_on = WIFSIGNALED(wait_status) ? (128 + WTERMSIG(wait_status)) << 8 : wait_status;
    step.tasks_loop_.after(wrapper == Wrapper::lives_on ? 60s : Duration(2ms),
                           [=, this] { end_task(rank, wrapper == Wrapper::passes_status ? passed_on : 0); });
}

void WholeStep::Host::end_task(Rank rank, int wait_status) {
    Task& task = tasks.at(rank);
    if (task.wait_status) return;
    task.wait_status = wait_status;
    if (agent) agent->task_ended(rank, wait_status);
    step.tell_srun_if_all_ended();
}

void WholeStep::Host::signal_all(int signal) {
    for (auto& [rank, task] : tasks) {
        if (signal != SIGTERM || !task.saves_for) {
            end_task(rank, signal);
        } else if (!std::exchange(task.saving, true)) {
            step.tasks_loop_.after(*task.saves_for, [this, saver = rank] { end_task(saver, 0); });
        }
    }
}

void WholeStep::Host::report_agent_ended(std::optional<int> wait_status) {
    keepers_transport = step.network_.dialling_transport(keeper_loop, id);
    const PeerId self = peer_for_hook(id, step.plan_.layout.size());
    keepers_link =
        std::make_unique<Uplink>(keeper_loop, keeper_loop, *keepers_transport, whole_steps_ticket(),
                                 Uplink::Options{Network::address_of(srun_host), self, timing::report_link_timeout});
    keepers_link->ask(control::AgentEnded{step.plan_.layout.name_of(id), wait_status}, no_deadline,
                      [this](const Result<control::Terminate>& order) {
                          if (order && order->record) step.records_[id] = *order->record;
                      });
}

WholeStep::WholeStep(Scheduler& scheduler, Random& random, Plan plan)
    : scheduler_(scheduler),
      random_(random),
      plan_(std::move(plan)),
      network_(scheduler, random, plan_.weather),
      srun_loop_(scheduler),
      tasks_loop_(scheduler),
      srun_(srun_loop_),
      srun_transport_(network_.transport(srun_loop_, srun_host)) {
    const Ticket ticket = whole_steps_ticket();
    coordinator_ = std::make_unique<Coordinator>(
        srun_loop_, *srun_transport_, srun_,
        Coordinator::Plan{ticket.step, ticket.secret, plan_.layout, plan_.settings, plan_.ending, {}});
    stack_reports_.emplace(srun_loop_, *coordinator_, srun_, plan_.settings.stacks);
    for (NodeId node = 0; node < plan_.layout.node_count(); ++node)
        hosts_.push_back(std::make_unique<Host>(*this, node));
    srun_.on_signal = [this](int signal) { signal_tasks(signal); };
}

WholeStep::~WholeStep() = default;

void WholeStep::start(NodeId node) {
    Host& host = *hosts_.at(node);
    if (std::exchange(host.started, true)) return;
    host.agent = std::make_unique<Agent>(host);
    for (const auto& [rank, task] : host.tasks) host.proceed_after({}, rank);
}

void WholeStep::fail_to_start(NodeId node) {
    Host& host = *hosts_.at(node);
    host.started = true;
    host.signal_all(SIGKILL);
    host.report_agent_ended(std::nullopt);
}

void WholeStep::kill_agent(NodeId node) {
    hosts_.at(node)->agent.reset();
    hosts_[node]->report_agent_ended(SIGKILL);
}

void WholeStep::suspend(bool suspended) {
    if (suspended) {
        tasks_loop_.stop();
    } else {
        tasks_loop_.resume();
    }
    srun_.slurm = suspended ? SlurmState::suspended : SlurmState::running;
}

void WholeStep::signal_tasks(int signal) {
    for (const auto& host : hosts_) {
        scheduler_.after(random_.up_to(50ms), [this, &host = *host, signal] {
            if (!network_.is_plugged(host.id)) return;
            if (!host.started) return fail_to_start(host.id);
            host.signal_all(signal);
        });
    }
}

void WholeStep::signal_tasks_on(NodeId node, int signal) {
    hosts_.at(node)->signal_all(signal);
}

void WholeStep::set_down(NodeId node) {
    hosts_.at(node)->is_down = true;
    srun_.nodes.clear();
    for (const auto& host : hosts_) {
        if (!host->is_down) srun_.nodes.insert(plan_.layout.name_of(host->id));
    }
    signal_tasks_on(node, SIGKILL);
}

FakeCgroups& WholeStep::cgroups(NodeId node) {
    return hosts_.at(node)->cgroups.value();
}

void WholeStep::save_on_sigterm(Rank rank, Duration time) {
    hosts_.at(plan_.layout.node_of(rank))->tasks.at(rank).saves_for = time;
}

std::optional<int> WholeStep::wait_status(Rank rank) const {
    return hosts_.at(plan_.layout.node_of(rank))->tasks.at(rank).wait_status;
}

// Slurm's own messages wait out an outage too.
void WholeStep::tell_srun_if_all_ended() {
    const auto all = [this](auto test) { return std::all_of(hosts_.begin(), hosts_.end(), test); };
    if (finishing_ || !all([](const auto& host) { return host->all_ended(); })) return;
    if (!network_.is_plugged(srun_host) ||
        !all([this](const auto& host) { return host->is_down || network_.is_plugged(host->id); })) {
        return srun_loop_.after(500ms, [this] { tell_srun_if_all_ended(); });
    }
    finishing_ = true;
    srun_loop_.after(network_.delay(),
                     [this] { coordinator_->finish([this] { exit_code_ = coordinator_->arbiter().exit_code(); }); });
}

bool WholeStep::run(Duration limit) {
    const TimePoint until = scheduler_.now() + limit;
    while (!exit_code_ && scheduler_.now() < until && scheduler_.step()) {
        if (srun_.abandoned_with) exit_code_ = ExitCode{*srun_.abandoned_with};
    }
    return exit_code_.has_value();
}

}  // namespace pmix_custom::sim
