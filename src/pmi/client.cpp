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

Client::Client(Node& node, std::shared_ptr<World> world, Callers& callers, Caller caller,
               std::unique_ptr<Channel> channel, Action closed)
    : node_(node),
      world_(std::move(world)),
      callers_(callers),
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

// A second init is harmless: two libraries in one program may each have a client.
void Client::serve(const request::Init& init, const Reply& reply) {
    // We stay below 1.2, which would have MPICH 5 ask for barriers of subsets.
    const Fields version = {number("pmi_version", init.version == 1 ? 1 : 2),
                            number("pmi_subversion", init.version == 1 ? 1 : 0)};
    if (init.version != 1 && init.version != 2) return reply.refuse({Errc::unsupported, "no such version"}, version);
    if (!std::exchange(initialized_, true)) {
        if (stands_for_rank())
            node_.local_ranks.connected(rank_, static_cast<uint32_t>(std::max(dialler_, session_.sender())));
        if (++world_->clients[rank_] > 1) node_.reporter.second_client(rank_);
        program_ = session_.sender();
        session_.watch_sender([this] { on_gone(); });
    } else if (session_.sender() != program_) {
        node_.reporter.second_client(rank_);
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
    if (std::exchange(initialized_, false)) {
        --world_->clients[rank_];
        if (stands_for_rank()) node_.local_ranks.finalized(rank_);
    }
    reply.succeed();
}

void Client::serve(const request::Abort& abort, const Reply& /*reply*/) {
    // A program that runs alone fails alone. It exits with its code when we hang up.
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

// Any answer, or none, would only make the client add complaints of its own. What it sends is of no more interest:
// MPICH follows an abort with the further lines of its text.
Callback<> Client::hold_until_terminated() {
    session_.mute();
    return lifetime_.guard([this](const Result<>& heard) {
        if (!heard) session_.close();
    });
}

void Client::on_gone() {
    if (!std::exchange(initialized_, false)) return;
    --world_->clients[rank_];
    if (stands_for_rank()) node_.local_ranks.client_lost(rank_);
}

}  // namespace pmix_custom::pmi
