#include "stepd_step.h"

#include <fcntl.h>
#include <poll.h>

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"
#include "job/environment.h"
#include "linux/datagram.h"
#include "linux/process_state.h"
#include "node/links.h"
#include "protocol/failure_record.h"
#include "quirks/open_mpi.h"
#include "quirks/pmi_clients.h"
#include "slurm_support.h"
#include "transport/tcp/endpoint.h"
#include "transport/tcp/tcp_transport.h"

namespace pmix_custom {
namespace {

std::string address_of(const std::string& node_name) {
    slurm_addr_t address{};
    if (slurm::slurm_conf_get_addr(node_name.c_str(), &address, 0) != SLURM_SUCCESS) return {};
    return tcp::host_of(reinterpret_cast<const sockaddr*>(&address)).value_or("");
}

// Whether a variable tells a rank who it is. An srun that a rank of any launcher has started passes those on.
bool is_inherited_identity(std::string_view name) {
    constexpr auto prefixes = std::to_array<std::string_view>({
        "PMIX_NAMESPACE",
        "PMIX_RANK",
        "PMIX_ID",
        "PMIX_SERVER_",
        "PMIX_DSTORE_",
        "PMIX_PTL_MODULE",
        "PMI_FD",
        "PMI_PORT",
        "PMI_ID",
        "PMI_SPAWNED",
        open_mpi::parent_port,
        "SLURM_PMIX_CUSTOM_",
    });
    return starts_with_any(name, prefixes);
}

void remove_inherited(char** environment) {
    const Environment suspects = environment_of(
        environment, [](std::string_view name) { return name == list_of_ours || is_inherited_identity(name); });
    for (const std::string& name : inherited_from_us(suspects)) slurm::slurm_unsetenvp(environment, name.c_str());
    for (const auto& [name, value] : suspects) slurm::slurm_unsetenvp(environment, name.c_str());
}

ino_t own_network() {
    struct stat status {};
    return stat("/proc/self/ns/net", &status) == 0 ? status.st_ino : 0;
}

// In a task's process: its PMI socket, which exec closes unless it has been passed on.
struct SparePmi {
    int socket = -1;
    ino_t network = 0;  // in which the port is

    int pass_on() { return fcntl(std::exchange(socket, -1), F_DUPFD, 3); }
} spare_pmi;

bool needs_pmi_descriptor(const launch::TaskReply& reply, char** environment, uint32_t ranks) {
    const Environment path = environment_of(environment, [](std::string_view name) { return name == "PATH"; });
    const auto needs = pmi_clients::needs_of(reply.command, value_of(path, "PATH"), ranks);
    if (!needs.doubtful_launcher.empty() && reply.is_first_of_command) {
        slurm::tell_user(fmt::format(
            "the command may run {}, whose programs can't use the PMI port. If they need PMI, as MPICH and Flux do, "
            "set SLURM_PMIX_PMI=fd.",
            needs.doubtful_launcher));
    }
    return needs.descriptor;
}

// The error's code says that every task of the node has this failure.
Failure broken_agent(const Error& cause) {
    return fail(Errc::lost, "the agent failed: {}. Ask the administrator to check the installation and the slurmd log",
                cause.message);
}

// An agent that waits for other nodes keeps saying so. A silent agent hangs, which can happen on a faulty node.
Result<Datagram> await_reply(const Fd& socket, Duration patience, const Action& on_silence) {
    for (;;) {
        if (!await(socket.get(), POLLIN, timing::first_notice)) on_silence();
        auto answer = receive_datagram(socket.get(), patience);
        if (!answer || answer->content.view() != launch::still_waiting) return answer;
    }
}

}  // namespace

StepdStep::StepdStep() : agent_(AgentProcess::start()) {}

void StepdStep::prefork(const KeyValues& mpi_conf, bool reports_exits, char*** environment) {
    const Environment job = environment_of(*environment);
    ticket_ = value_of(job, Ticket::variable);
    slurm::slurm_unsetenvp(*environment, Ticket::variable);

    // slurmd itself sets these two, whatever the user sent.
    const Environment slurmds = environment_of(environ);
    site_.node_name = value_of(slurmds, "SLURMD_NODENAME");
    site_.srun_host = value_of(job, "SLURM_SRUN_COMM_HOST");

    const auto expand = [&](const char* path) {
        return slurm::take(slurm::slurm_conf_expand_slurmd_path(path, site_.node_name.c_str(), nullptr));
    };
    site_.node_address = address_of(site_.node_name);
    site_.tmp_directory = slurm::slurm_conf.tmp_fs == nullptr ? "/tmp" : expand(slurm::slurm_conf.tmp_fs);
    site_.srun_ports = slurm::srun_port_range();
    site_.mpi_conf = mpi_conf;
    site_.store_variable = value_of(slurmds, "PMIX_MCA_gds");
    site_.log_level = slurm::log_level();

    site_.reports_exits = reports_exits;
    const launch::KeeperOrder order{expand(slurm::slurm_conf.slurmd_spooldir), site_.log_level};
    introduced_ = agent_ ? (*agent_)->introduce(order, {site_, ticket_}) : failure_of(agent_);
    if (!introduced_) slurm::write_to_log(log::Level::error, "the agent did not start: " + introduced_.error().message);
}

void StepdStep::task_reaped(const launch::TaskExit& exit) const {
    if (agent_) (*agent_)->task_reaped(exit);
}

int StepdStep::pmi_descriptor_if_cut_off() noexcept {
    const ino_t network = own_network();
    const bool has_moved = network != 0 && spare_pmi.network != 0 && network != spare_pmi.network;
    return has_moved && spare_pmi.socket >= 0 ? spare_pmi.pass_on() : -1;
}

// The hook copies only the few variables that it needs, since a forked task pays a fault for each page that it writes.
bool StepdStep::prepare_task(const slurm::TaskInfo& task, char*** environment) const {
    remove_inherited(*environment);
    const Result<> prepared = introduced_ ? call_agent(task, environment) : broken_agent(introduced_.error());
    if (!prepared && (task.ltaskid == 0 || prepared.error().code != Errc::lost)) {
        // The node keeps this record itself, since no agent may be running that srun could ask to.
        const FailureRecord record{FailureKind::start, RankSet::of({task.gtaskid}), {}, {}, site_.node_name};
        slurm::write_record(record.to_json({task.step_id.job_id, task.step_id.step_id}, getuid()));
        report(task, fmt::format("can't start on {}: {}.", site_.node_name, prepared.error().message));
    }
    return prepared.has_value();
}

Result<> StepdStep::call_agent(const slurm::TaskInfo& task, char*** environment) const {
    const Environment job = environment_of(*environment, concerns_agent);
    const auto settings = resolve_settings(site_.mpi_conf, job);
    const Duration patience = settings ? std::min(settings->timeout, settings->silence_limit) : 1s;

    auto sockets = socket_pair(SOCK_SEQPACKET);
    if (!sockets) return failure_of(sockets);
    auto& [ours, agents] = *sockets;
    const int on = 1;
    setsockopt(ours.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    const Fd mounts(open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC));
    if (!mounts) return fail_errno("/proc/self/ns/mnt");

    std::error_code unknown;
    const launch::TaskHello hello{ticket_, job, process_state::cpus_of(0), std::filesystem::current_path(unknown)};
    const launch::TaskCall call{{task.step_id.job_id, task.step_id.step_id}, task.gtaskid, task.ltasks, task.ntasks};
    auto sent = send_datagram(ours.get(), wire::encode(hello), {}, {});
    if (!sent) return fail("the SLURM_PMIX_* variables can't be passed on: {}", sent.error().message);
    sent = send_datagram((*agent_)->calls_socket(), wire::encode(call), {agents.get(), mounts.get()},
                         timing::first_notice + patience);
    if (!sent) return broken_agent(sent.error());
    agents.reset();

    auto answer = await_reply(ours, patience, [&] {
        if (task.ltaskid != 0) return;
        slurm::tell_user(
            fmt::format("the agent on {} has not answered for {} s, and its tasks wait {} s more. Check that node.",
                        site_.node_name, whole_seconds(timing::first_notice), whole_seconds(patience)));
    });
    if (!answer) return broken_agent(answer.error());
    const auto reply = wire::decode<launch::TaskReply>(answer->content);
    if (!reply) return broken_agent(reply.error());
    if (reply->failure) return fail(Errc::lost, "{}", *reply->failure);

    // Under Yama, the agent's sampler needs the task's leave to read its stack. The leave lasts across exec, not fork.
    if (answer->sender) prctl(PR_SET_PTRACER, answer->sender->pid, 0, 0, 0);

    Environment additions = reply->set;
    const Environment present = environment_of(*environment, [&](std::string_view name) {
        return std::ranges::any_of(reply->set_if_unset, [name](const auto& wish) { return wish.first == name; });
    });
    for (const auto& [name, value] : reply->set_if_unset) {
        if (!present.contains(name)) additions.emplace(name, value);
    }
    if (!answer->descriptors.empty()) {
        spare_pmi = {answer->descriptors.front().release(), own_network()};
        if (!additions.contains("PMI_PORT") || needs_pmi_descriptor(*reply, *environment, task.ntasks)) {
            const int pmi = spare_pmi.pass_on();
            if (pmi < 0) return fail_errno("PMI_FD");
            additions["PMI_FD"] = std::to_string(pmi);
            for (const char* name : {"PMI_PORT", "PMI_ID"}) additions.erase(name);
        }
    }

    std::vector<std::string> names;
    for (const auto& [name, value] : additions) {
        if (!reply->passed_on.contains(name)) names.push_back(name);
    }
    for (const auto& [name, value] : reply->passed_on) additions[name] = value;
    additions[list_of_ours] = join(names, ",");
    for (const auto& [name, value] : additions)
        slurm::slurm_env_array_overwrite(environment, name.c_str(), value.c_str());
    return {};
}

// The coordinator prints the first such report and no other. Failing that, the task's own standard error will do.
void StepdStep::report(const slurm::TaskInfo& task, const std::string& message) const {
    const auto ticket = Ticket::from_text(ticket_);
    const auto loop = EventLoop::create();
    bool heard = false;
    if (ticket && loop) {
        TcpTransport transport(**loop, timing::report_link_timeout);
        const Address srun = tcp::endpoint_text(site_.srun_host, ticket->port);
        Uplink uplink(**loop, **loop, transport, *ticket, {srun, peer_for_hook(task.gtaskid, ticket->ranks), {}});
        uplink.report({message}, [&](const Result<>& outcome) {
            heard = outcome.has_value() || outcome.error().code == Errc::refused;
            (*loop)->stop();
        });
        const auto patience = (*loop)->timer([&] { (*loop)->stop(); });
        patience->start(30s);
        if (!(*loop)->run()) heard = false;
    }
    if (!heard) slurm::tell_user(printable(message, 2000));
}

}  // namespace pmix_custom
