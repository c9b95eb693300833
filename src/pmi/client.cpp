#include "pmi/client.h"

#include <cerrno>
#include <utility>

#include "base/process_state.h"
#include "pmi/bounds.h"
#include "pmi/names.h"
#include "pmi/spawn.h"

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

Client::Client(EventLoop& loop, Node& node, Shared& shared, Rank rank, Fd socket)
    : loop_(loop),
      node_(node),
      shared_(shared),
      rank_(rank),
      session_(loop, std::move(socket),
               {[this](const Request& request, const Reply& reply) { on_request(request, reply); },
                [this](const Error& reason) { on_fault(reason); }, [this] { on_gone(); }}) {}

void Client::on_request(const Request& request, const Reply& reply) {
    using namespace request;
    if (!initialized_ && !is_any_of<Init, Abort, Finalize>(request)) {
        return on_fault({Errc::malformed, "it sent a command before init, or after finalize"});
    }
    const Step& step = node_.step;
    const Overloaded cases{
        [&](const GetLimits&) {
            reply.succeed({number("kvsname_max", stated_job_name_bytes), number("keylen_max", stated_key_bytes),
                           number("vallen_max", max_value_bytes)});
        },
        [&](const GetAppNumber&) { reply.succeed({number("appnum", step.layout.app_of(rank_))}); },
        [&](const GetUniverseSize&) { reply.succeed({number("size", step.universe_size)}); },
        [&](const GetJobName&) {
            reply.succeed({{reply.is_pmi1() ? "kvsname" : "jobid", to_string(step.id)}});
        },
        [&](const GetJobAttribute& wanted) { reply.give(shared_.keys.job_attribute(wanted.key)); },
        [&](const Put& entry) { shared_.keys.put(entry, reply); },
        [&](const Get& wanted) { shared_.keys.get(wanted.key, reply); },
        [&](const Barrier&) { shared_.keys.barrier(rank_, reply); },
        [&](const PutNodeAttribute& entry) { shared_.node_attributes.put(entry, reply); },
        [&](const GetNodeAttribute& wanted) { shared_.node_attributes.get(rank_, wanted, reply); },
        [&](const request::Ring& values) { shared_.ring.enter(rank_, values, reply); },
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
        const bool is_task = static_cast<uint32_t>(session_.sender()) == node_.local_ranks.find(rank_)->pid;
        node_.local_ranks.connected(rank_, node_.step.ending.shell_decides && !is_task);
        watch_sender();
    } else if (session_.sender() != program_) {
        node_.reporter.second_client(rank_);
    }
    reply.succeed(version);
}

void Client::serve(const request::Introduce& /*introduce*/, const Reply& reply) const {
    const Step& step = node_.step;
    Fields facts = {number("pmi-version", 2),
                    number("pmi-subversion", 0),
                    number("rank", rank_),
                    number("size", step.layout.size()),
                    number("appnum", step.layout.app_of(rank_)),
                    {"debugged", "FALSE"},
                    {"pmiverbose", "FALSE"}};
    if (step.parent) facts.push_back({"spawner-jobid", to_string(step.parent->step)});
    reply.succeed(facts);
}

// So is a second finalize: MPICH sends it from an exit handler, which a forked child runs too.
void Client::serve(const request::Finalize& /*finalize*/, const Reply& reply) {
    if (std::exchange(initialized_, false)) node_.local_ranks.finalized(rank_);
    reply.succeed();
}

void Client::serve(const request::Abort& abort, const Reply& /*reply*/) {
    node_.reporter.aborted(rank_, abort.code, abort.text, hold_until_terminated());
}

void Client::on_fault(const Error& reason) {
    node_.reporter.client_failed(
        rank_,
        fmt::format("{} broke the PMI protocol: {}. Check that only its MPI library writes to the "
                    "descriptor in PMI_FD.",
                    node_.step.layout.describe(rank_), reason.message),
        hold_until_terminated());
}

// Any answer, or none, would only make the client add complaints of its own. What it sends is of no more interest:
// MPICH follows an abort with the further lines of its text.
Callback<> Client::hold_until_terminated() {
    session_.mute();
    return [this](const Result<>& heard) {
        if (!heard) session_.close();
    };
}

// A wrapper script keeps the socket open after its program has died. Before Linux 5.3, we learn of it when that ends.
void Client::watch_sender() {
    process_watch_.reset();
    program_ = session_.sender();
    process_ = process_state::open_pidfd(program_);
    if (process_) {
        process_watch_ = loop_.when_readable(process_.get(), [this] { on_gone(); });
    } else if (errno == ESRCH) {
        on_gone();
    }
}

void Client::on_gone() {
    process_watch_.reset();
    if (std::exchange(initialized_, false)) node_.local_ranks.client_lost(rank_);
}

}  // namespace pmix_custom::pmi
