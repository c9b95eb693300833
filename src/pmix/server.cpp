#include "pmix/server.h"

#include <hwloc.h>
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>

#include "job/environment.h"
#include "pmix/bridge.h"
#include "pmix/registration.h"
#include "pmix/workarounds/gate.h"
#include "pmix/workarounds/release.h"
#include "pmix/workarounds/repairs.h"
#include "pmix/workarounds/shared_store.h"
#include "quirks/open_mpi.h"

namespace pmix_custom::pmix {
namespace {

constexpr std::string_view registering = "registering the step with libpmix";

// libpmix copies as much of the table as it knows of, which may be more than we were built with.
struct UpcallTable {
    pmix_server_module_t known{};
    std::array<void*, 32> later{};
};

UpcallTable upcall_table() {
    UpcallTable table;
    for (const auto serve : {serve_lifecycle, serve_fences, serve_direct_modex, serve_connections, serve_groups,
                             serve_names, serve_spawn, serve_events, serve_queries, serve_logging, serve_job_control}) {
        serve(table.known);
    }
    return table;
}

bool is_libpmix_4() {
    return library_major() == 4;
}

// Clients of a shared store ask nobody. With fault tolerance, a node whose ranks have died would miss a second round.
bool takes_short_cut(const Step& step) {
    const Settings& settings = step.settings;
    const bool is_allowed = settings.store == StoreKind::automatic || settings.store == StoreKind::ahead;
    return is_allowed && !settings.fault_tolerant && step.layout.size() > 1 && !why_gets_are_unseen();
}

}  // namespace

// From libpmix 5 on, sharing gains nothing when each rank has a core, and a client that can't see the files fails.
void choose_store(Settings& settings, const std::string& sites_variable) {
    const bool site_forbids = sites_variable == "hash" || value_of(settings.task_environment, "PMIX_MCA_gds") == "hash";
    if (settings.store == StoreKind::automatic && is_libpmix_4() && !site_forbids) settings.store = StoreKind::shared;
}

Server::Server(EventLoop& loop, Node& node, Options options)
    : step_(node.step),
      options_(std::move(options)),
      bridge_(std::make_unique<Bridge>(loop, node, options_.tmp_directory, takes_short_cut(step_))) {}

Server::~Server() = default;

Result<std::unique_ptr<Server>> Server::start(EventLoop& loop, Node& node, Options options) {
    std::unique_ptr<Server> server(new Server(loop, node, std::move(options)));
    auto started = server->initialise()
                       .and_then([&] { return server->own_uri(); })
                       .and_then(open_gate)
                       .and_then([&](const std::string& endpoint) { return server->register_step(endpoint); });
    if (!started) {
        // libpmix may be running, and holds on to the topology.
        static_cast<void>(server.release());
        return failure_of(started);
    }
    node.local_ranks.listen([](const RankState& state) {
        if (state.ended) clients().task_ended(state.rank);
    });
    node.uplink.messenger().serve<service::GetNeighbours>(
        [self = server.get()](PeerId, auto, const auto& reply) { reply(self->as_neighbours()); });
    if (sees_inside_libpmix()) {
        on_progress_thread([] {
            const auto [series, minor_release, patch] = library_release();
            pmix_custom_stop_collect_leak((series * 256 + minor_release) * 256 + patch);
            pmix_custom_take_over_losses();
        });
    }
    watch_lost_clients();
    watch_local_waits();
    return server;
}

Result<> Server::initialise() {
    setenv("PMIX_MCA_psec", step_.settings.munge_clients ? "munge" : "native,none", 1);
    // libpmix's files of parameters may move its listener or forbid its modules, and one of them beats our variables.
    setenv("PMIX_MCA_mca_base_param_files", "none", 1);
    for (const char* name : {"PMIX_MCA_ptl_base_if_exclude", "PMIX_MCA_ptl_tcp_if_exclude"}) unsetenv(name);
    // A site may have raised this limit in those files. The agent's memory has a limit of its own.
    setenv("PMIX_MCA_ptl_base_max_msg_size", "2047", 0);
    // A fence within one node comes to us too. By itself, libpmix would let it succeed without a rank that has died.
    setenv("PMIX_MCA_pmix_server_fence_localonly_opt", "0", 1);
    // Events come at once, or a task's next program could connect before we have heard that its last one died.
    setenv("PMIX_MCA_pmix_event_caching_window", "0", 1);
    // Three of libpmix's log channels would write to the agent's own streams, to the system log and to a mail server.
    setenv("PMIX_MCA_plog", "^stdfd,syslog,smtp", 1);
    // The shared store of another step goes into our directory, since libpmix would otherwise leave it in /tmp.
    setenv("TMPDIR", options_.tmp_directory.c_str(), 1);
    // libpmix 4 has an older shared store too, in which MPI_Init fails and a container that can't see the files gets
    // errors.
    const bool shares = step_.settings.store == StoreKind::shared;
    if (!shares || is_libpmix_4()) setenv("PMIX_MCA_gds", shares ? "^ds12" : "hash", 1);
    if (!why_gets_are_unseen()) answer_gets_first();
    // libpmix 6 would compress a blob, and so hide its qualified values from us.
    if (short_cut().is_open()) setenv("PMIX_MCA_pcompress_base_limit", "4000000000", 1);

    InfoList info;
    info.add_text(PMIX_SERVER_NSPACE, server_namespace(step_.id))
        .add_rank(PMIX_SERVER_RANK, step_.self)
        .add_text(PMIX_HOSTNAME, step_.node_name())
        .add_flag(PMIX_HOSTNAME_KEEP_FQDN, true)
        .add_text(PMIX_TCP_IF_INCLUDE, "127.0.0.0/8")
        .add_flag(PMIX_TCP_DISABLE_IPV4, false)
        .add_flag(PMIX_SERVER_REMOTE_CONNECTIONS, false)
        .add_text(PMIX_SERVER_TMPDIR, options_.server_directory)
        .add_text(PMIX_SYSTEM_TMPDIR, options_.server_directory);

    // Each step numbers its nodes from 0, and libpmix 4's shared store would take another step's node of our number for
    // this one. Without a number it goes by the name.
    if (!is_libpmix_4()) info.add_u32(PMIX_NODEID, step_.self);

    // libpmix keeps the pointer that it is given, so this item must not own a copy.
    std::string source = "hwloc:" HWLOC_VERSION;
    pmix_topology_t topology{source.data(), options_.topology.get()};
    std::vector<pmix_info_t> items(info.data(), info.data() + info.size());
    pmix_info_t& borrowed = items.emplace_back();
    std::string_view(PMIX_TOPOLOGY2).copy(borrowed.key, PMIX_MAX_KEYLEN);
    borrowed.value.type = PMIX_TOPO;
    borrowed.value.data.topo = &topology;

    UpcallTable table = upcall_table();
    options_.low_descriptors.clear();
    close_gate(step_.settings.munge_clients);
    return check(PMIx_server_init(&table.known, items.data(), items.size()),
                 step_.settings.munge_clients ? "libpmix's server, which for PMIxAuth=munge must be built with munge"
                                              : "libpmix's server");
}

Result<std::string> Server::own_uri() const {
    pmix_proc_t self{{}, step_.self};
    server_namespace(step_.id).copy(self.nspace, PMIX_MAX_NSLEN);
    pmix_value_t* uri = nullptr;
    const auto found = check(PMIx_Get(&self, PMIX_SERVER_URI, nullptr, 0, &uri), "libpmix's address");
    if (!found) return failure_of(found);
    const std::string text = uri->type == PMIX_STRING ? uri->data.string : "";
    PMIX_VALUE_RELEASE(uri);
    return text;
}

Result<> Server::register_step(const std::string& gated_endpoint) {
    const auto xml = options_.topology.take_xml();
    if (!xml) return failure_of(xml);
    for (const auto& [rank, cpus] : options_.cpus) {
        if (auto binding = options_.topology.binding_of(cpus)) bindings_.emplace(rank, std::move(*binding));
    }
    const LocalFacts local{options_.tmp_directory, options_.working_directory, *xml, bindings_,
                           options_.node_ranks,    is_oversubscribed()};

    bridge_->description = describe_own_step(step_, local);
    bridge_->description.add_text(gate_key, gated_endpoint);

    // libpmix works through the registrations before it reads a client's greeting, so the tasks start meanwhile. Only a
    // shared store must exist first, since their variables name it.
    const bool waits = step_.settings.store == StoreKind::shared;
    if (auto learned = waits ? Result<>() : learn_environment(); !learned) return learned;
    const pmix_op_cbfunc_t finished = [](pmix_status_t status, void* self) {
        upcall([&] { return on_loop([=] { static_cast<Server*>(self)->on_registered(status); }); });
    };
    const pmix_status_t status = PMIx_server_register_nspace(
        proc_of({step_.id, 0}).nspace, static_cast<int>(step_.local_ranks().size()), bridge_->description.data(),
        bridge_->description.size(), waits ? nullptr : finished, this);
    auto registered = check(status, registering);
    if (registered && waits) {
        on_registered(status);
        registered = learn_environment();
    }
    for (const Rank rank : step_.local_ranks()) {
        if (!registered) break;
        const pmix_op_cbfunc_t ignore = [](pmix_status_t, void*) {};
        const pmix_proc_t proc = proc_of({step_.id, rank});
        registered = check(PMIx_server_register_client(&proc, geteuid(), getegid(), nullptr, ignore, nullptr),
                           "registering a rank with libpmix");
    }
    return registered;
}

void Server::on_registered(int status) {
    // The memory that described the step is not needed again.
    bridge_->description = {};
    malloc_trim(0);
    if (const auto registered = check(status, registering); !registered)
        node().uplink.report({fmt::format("can't start on {}: {}.", step_.node_name(), registered.error().message)});
}

// The tasks' variables differ only in the rank.
Result<> Server::learn_environment() {
    auto environment = environment_of_client(proc_of({step_.id, step_.local_ranks().front()}));
    if (!environment) return failure_of(environment);
    environment_ = std::move(*environment);
    bridge_->shared_store = directory_of_shared_store(environment_);
    // Where the gate reads greetings it takes any security module, so the client may choose. enroot would make our list
    // an inner mpirun's too.
    if (!step_.settings.munge_clients && has_known_bytes()) environment_.erase("PMIX_SECURITY_MODE");
    return {};
}

std::vector<service::Neighbour> Server::as_neighbours() const {
    std::vector<service::Neighbour> ranks;
    for (const Rank rank : step_.local_ranks()) {
        const Topology::Binding binding = bindings_.contains(rank) ? bindings_.at(rank) : Topology::Binding();
        ranks.push_back({rank, options_.node_ranks.at(ranks.size()), binding.cpuset, binding.locality});
    }
    return ranks;
}

// A spawned step has all the job's CPUs on the node, and shares them with the ranks that were there before.
bool Server::is_oversubscribed() const {
    const size_t ranks = step_.parent ? options_.node_ranks.back() + 1 : step_.local_ranks().size();
    return ranks > options_.topology.cpu_count();
}

Environment Server::environment(Rank rank) const {
    Environment environment = environment_;
    environment["PMIX_RANK"] = std::to_string(rank);
    return environment;
}

Environment Server::defaults() const {
    return open_mpi::defaults({.is_oversubscribed = is_oversubscribed(),
                               .spans_nodes = step_.layout.node_count() > 1,
                               .is_fault_tolerant = step_.settings.fault_tolerant});
}

void Server::task_started(Rank rank, pid_t pid) {
    bridge_->clients.task_started(rank, pid);
}

// libpmix may never answer, if a client was killed in the middle of its handshake.
void Server::clean_up(Action done) {
    clean_up_timer_ = bridge_->loop.timer(std::move(done));
    clean_up_timer_->start(timing::brief_goodbye);
    const auto cleaned = [](pmix_status_t, void* context) {
        upcall([&] {
            return on_loop([timer = static_cast<Timer*>(context)] {
                if (timer->running()) timer->start({});
            });
        });
    };
    const pmix_op_cbfunc_t ignore = [](pmix_status_t, void*) {};
    for (const Rank rank : step_.local_ranks()) {
        const pmix_proc_t proc = proc_of({step_.id, rank});
        PMIx_server_deregister_client(&proc, ignore, nullptr);
    }
    PMIx_server_deregister_nspace(proc_of({step_.id, 0}).nspace, cleaned, clean_up_timer_.get());
}

}  // namespace pmix_custom::pmix
