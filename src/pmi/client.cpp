#include "pmi/client.h"

#include <utility>

#include "base/log.h"
#include "pmi/channel.h"
#include "pmi/names.h"

namespace pmix_custom::pmi {
namespace {

template <class... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};

template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

template <class... Kinds>
bool is_any_of(const Request& request) {
    return (std::holds_alternative<Kinds>(request.body) || ...);
}

Field number(std::string key, size_t value) {
    return {std::move(key), std::to_string(value)};
}

}  // namespace

Client::Client(Node& node, Membership membership, Callers& callers, Caller caller, ClientsOfRank& neighbours,
               std::unique_ptr<Channel> channel, Action closed)
    : node_(node),
      role_(membership.role),
      world_(std::move(membership.world)),
      callers_(callers),
      neighbours_(neighbours),
      rank_(caller.rank),
      dialler_(caller.pid),
      session_(std::move(channel), {[this](const Request& request, const Reply& reply) { on_request(request, reply); },
                                    [this](const Error& reason) { on_fault(reason); },
                                    [this, closed = std::move(closed)] {
                                        on_gone();
                                        closed();
                                    }}) {}

void Client::on_request(const Request& request, const Reply& reply) {
    using namespace request;
    if (!initialized_ && !is_any_of<Dialled, Init, Abort, Finalize>(request)) {
        return on_fault({Errc::malformed, "it sent a command before init, or after finalize"});
    }
    if (initialized_ && !takes_part_ && !is_any_of<Finalize>(request)) take_part();
    const Step& step = node_.step;
    const Overloaded cases{
        [&](const Dialled&) { reply.assign(rank_in_world(), world_->size); },
        [&](const GetLimits&) {
            reply.succeed({number("kvsname_max", stated_job_name_bytes), number("keylen_max", stated_key_bytes),
                           number("vallen_max", max_value_bytes)});
        },
        [&](const GetAppNumber&) { reply.succeed({number("appnum", step.layout.app_of(rank_))}); },
        [&](const GetUniverseSize&) { reply.succeed({number("size", step.universe_size)}); },
        [&](const GetJobName&) {
            reply.succeed({{reply.is_pmi1() ? "kvsname" : "jobid", world_->name}});
        },
        [&](const GetJobAttribute& wanted) { reply.give(world_->keys.job_attribute(wanted.key)); },
        [&](const Put& entry) { world_->keys.put(entry, reply); },
        [&](const Get& wanted) { world_->keys.get(wanted.key, reply); },
        [&](const Barrier&) { world_->keys.barrier(rank_, reply); },
        [&](const PutNodeAttribute& entry) { world_->node_attributes.put(entry, reply); },
        [&](const GetNodeAttribute& wanted) { world_->node_attributes.get(rank_, wanted, reply); },
        [&](const request::Ring& values) { world_->ring.enter(rank_, values, reply); },
        [&](const Publish& name) { publish(node_, rank_, name, reply); },
        [&](const Lookup& name) { look_up(node_, rank_, name, reply); },
        [&](const Unpublish& name) { unpublish(node_, rank_, name, reply); },
        [&](const Spawn& children) { spawn(node_, rank_, children, reply); },
        [&](const Refused& refused) { reply.refuse(refused.reason); },
        [&](const auto& stage_of_life) { serve(stage_of_life, reply); },
    };
    std::visit(cases, request.body);
}

bool Client::stands_for_rank() const {
    return role_ == Role::rank ||
           (role_ == Role::alone && (node_.step.layout.size() == 1 || node_.step.ending.shell_decides));
}

// MPICH 4.2 to 5.0 dials again for each session that follows a closed one, and at exit finalizes only the last
// connection. So a connection replaces its process's others of the same protocol, until one of those speaks again.
void Client::take_part() {
    takes_part_ = true;
    if (stands_for_rank())
        node_.local_ranks.connected(rank_, static_cast<uint32_t>(std::max(dialler_, session_.sender())));
    for (std::optional<Client>& other : neighbours_) {
        if (&*other == this || !other->initialized_ || other->world_ != world_) continue;
        if (!other->was_dialled_by(dialler_)) {
            if (other->takes_part_) node_.reporter.second_client(rank_, true);
        } else if (other->version_ == version_ && other->takes_part_) {
            other->leave();
        } else if (other->version_ == version_) {
            other->session_.close();  // replaced twice, so that any number of sessions fits within max_connections
        }
    }
}

void Client::leave() {
    if (std::exchange(takes_part_, false) && stands_for_rank()) node_.local_ranks.finalized(rank_);
}

// A second init is harmless: two libraries in one program may each have a client.
void Client::serve(const request::Init& init, const Reply& reply) {
    // Version 1.2 would have MPICH 5 ask for barriers of subsets.
    const Fields version = {number("pmi_version", init.version == 1 ? 1 : 2),
                            number("pmi_subversion", init.version == 1 ? 1 : 0)};
    if (init.version != 1 && init.version != 2) return reply.refuse({Errc::unsupported, "no such version"}, version);
    if (!std::exchange(initialized_, true)) {
        version_ = init.version;
        take_part();
        program_ = session_.sender();
        session_.watch_sender([this] { on_gone(); });
    } else if (session_.sender() != program_) {
        node_.reporter.second_client(rank_, true);
    }
    reply.succeed(version);
}

void Client::serve(const request::Introduce& /*introduce*/, const Reply& reply) {
    const Step& step = node_.step;
    if (const pid_t pid = std::max(dialler_, session_.sender());
        pid != 0 && callers_.misreads_rank({rank_in_world(), pid})) {
        const char* remedy = dialler_ != 0
                                 ? "Set SLURM_PMIX_PMI=fd"
                                 : "Its PMI_RANK is another task's, as under pyxis: set that to $SLURM_PROCID";
        return node_.reporter.client_failed(
            rank_,
            fmt::format("the program of {} calls PMI2_Job_GetRank, which would give it a wrong rank. {}.",
                        step.layout.describe(rank_), remedy),
            hold_until_terminated());
    }
    Fields facts = {number("pmi-version", 2),
                    number("pmi-subversion", 0),
                    number("rank", rank_in_world()),
                    number("size", world_->size),
                    number("appnum", step.layout.app_of(rank_)),
                    {"debugged", "FALSE"},
                    {"pmiverbose", "FALSE"}};
    if (step.parent) facts.push_back({"spawner-jobid", to_string(step.parent->step)});
    reply.succeed(facts);
}

// A second finalize is harmless: MPICH sends it from an exit handler, which a forked child runs too.
void Client::serve(const request::Finalize& /*finalize*/, const Reply& reply) {
    initialized_ = false;
    leave();
    reply.succeed();
}

void Client::serve(const request::Abort& abort, const Reply& /*reply*/) {
    // A program that runs alone fails alone, and exits with its code when we hang up.
    if (!stands_for_rank()) return session_.close();
    node_.reporter.aborted(rank_, abort.code, abort.text, hold_until_terminated());
}

void Client::on_fault(const Error& reason) {
    // Whatever dials a port and never inits is no rank: a port scan by the job's user, say.
    if (!program_ && session_.sender() == 0) {
        log::info("dropped a connection to the PMI port of rank {}: {}", rank_, reason.message);
        return session_.close();
    }
    node_.reporter.client_failed(
        rank_,
        fmt::format("{} broke the PMI protocol: {}. Check that only its MPI library uses PMI_PORT or PMI_FD.",
                    node_.step.layout.describe(rank_), reason.message),
        hold_until_terminated());
}

// The client is left waiting, since an answer or a hang-up would make it print errors of its own. Its input is ignored,
// since MPICH follows an abort with the further lines of its text.
Callback<> Client::hold_until_terminated() {
    session_.mute();
    return lifetime_.guard([this](const Result<>& heard) {
        if (!heard) session_.close();
    });
}

void Client::on_gone() {
    initialized_ = false;
    if (std::exchange(takes_part_, false) && stands_for_rank()) node_.local_ranks.client_lost(rank_);
}

}  // namespace pmix_custom::pmi
