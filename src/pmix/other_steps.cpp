#include "pmix/other_steps.h"

#include <unistd.h>

#include "base/log.h"
#include "pmix/bridge.h"
#include "pmix/registration.h"
#include "pmix/workarounds/stand_in.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void learnt(StepId step, const Result<uint32_t>& size) {
    OtherSteps& others = bridge().other_steps;
    if (size) others.known[step] = {*size, ++others.uses};
    const auto waiting = others.waiters.extract(step);
    for (const Callback<>& done : waiting.mapped()) done(size.map([](uint32_t) {}));
}

// Another step's ranks have another server, even those on this node. The step's one client here is the stand-in, which
// needs a place in libpmix's shared store, but which no collective is to wait for.
void register_step(StepId step, const Layout& layout, const std::vector<service::Neighbour>& neighbours) {
    struct Registration {
        pmix_proc_t stand_in;
        StepId step;
        InfoList info;
        InfoList no_data = {};
        pmix_status_t status = PMIX_SUCCESS;
    };
    const pmix_op_cbfunc_t note = [](pmix_status_t status, void* context) {
        if (status != PMIX_SUCCESS) static_cast<Registration*>(context)->status = status;
    };
    const pmix_op_cbfunc_t registered = [](pmix_status_t status, void* context) {
        const std::unique_ptr<Registration> owned(static_cast<Registration*>(context));
        upcall([&] {
            const auto outcome = check(status == PMIX_SUCCESS ? owned->status : status, "registering another step");
            const auto size = outcome.map([&] { return owned->stand_in.rank; });
            return on_loop([id = owned->step, size] { learnt(id, size); });
        });
    };
    auto* context =
        new Registration{stand_in_for(step, layout.size()), step, describe_other_step(layout, own_step(), neighbours)};
    context->no_data.add_flag(PMIX_REGISTER_NODATA, true);
    // Called from its own thread, libpmix does all three before it reads any client's request.
    on_progress_thread([=] {
        const char* name = context->stand_in.nspace;
        note(PMIx_server_register_nspace(name, 1, context->info.data(), context->info.size(), note, context), context);
        note(PMIx_server_register_client(&context->stand_in, geteuid(), getegid(), nullptr, note, context), context);
        const pmix_status_t status =
            PMIx_server_register_nspace(name, 0, context->no_data.data(), 1, registered, context);
        if (status != PMIX_SUCCESS) registered(status, context);
    });
}

void meet_neighbours(StepId step, const Layout& layout) {
    const auto here = layout.find_node(own_step().node_name());
    if (!here) return register_step(step, layout, {});
    // If that step's agent on this node has gone, so have its ranks.
    node().ask_coordinator(service::GetNeighbours{step, *here}, [step, layout](const auto& neighbours) {
        register_step(step, layout, neighbours.value_or(service::GetNeighbours::Reply()));
    });
}

// libpmix frees a step's open gets with the step. A get may begin at any time, except while libpmix's own thread looks.
void deregister_unless_asked_about(StepId step) {
    on_progress_thread([step] {
        const pmix_op_cbfunc_t ignore = [](pmix_status_t, void*) {};
        if (!open_gets().steps().contains(step))
            PMIx_server_deregister_nspace(proc_of({step, 0}).nspace, ignore, nullptr);
    });
}

// Nothing is forgotten during a registration or a connect, since either may need any number of steps.
void forget_old_steps() {
    OtherSteps& others = bridge().other_steps;
    if (others.known.size() <= OtherSteps::most_known || !others.waiters.empty() || !bridge().stand_ins.empty()) return;
    const std::set<StepId> in_use = open_gets().steps();
    std::map<uint64_t, StepId> idle;  // by last use
    for (const auto& [step, known] : others.known) {
        if (!in_use.contains(step)) idle.emplace(known.last_use, step);
    }
    for (const auto& [last_use, step] : idle) {
        if (others.known.size() <= OtherSteps::most_known) return;
        log::debug("libpmix forgets step {}", to_string(step));
        deregister_unless_asked_about(step);
        others.known.erase(step);
    }
}

void learn_of_one(StepId step, Callback<> done) {
    std::vector<Callback<>>& waiting = bridge().other_steps.waiters[step];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;
    node().ask_coordinator(service::DescribeStep{step}, [step](const Result<Bytes>& encoded) {
        const auto layout = encoded.and_then(Layout::decode);
        if (!layout) return learnt(step, failure_of(layout));
        meet_neighbours(step, *layout);
    });
}

void learn_of_all(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done) {
    OtherSteps& others = bridge().other_steps;
    std::map<StepId, uint32_t> sizes;
    for (const StepId step : steps) {
        const auto known = others.known.find(step);
        if (known == others.known.end()) {
            return learn_of_one(step, [steps, done = std::move(done)](const Result<>& learnt) {
                if (!learnt) return done(failure_of(learnt));
                learn_of_all(steps, done);
            });
        }
        known->second.last_use = ++others.uses;
        sizes[step] = known->second.size;
    }
    done(std::move(sizes));
}

}  // namespace

bool OpenGets::add(void* context, StepId step) {
    const std::lock_guard lock(mutex_);
    return gets_.emplace(context, step).second;
}

void OpenGets::remove(void* context) {
    const std::lock_guard lock(mutex_);
    gets_.erase(context);
}

std::set<StepId> OpenGets::steps() {
    const std::lock_guard lock(mutex_);
    std::set<StepId> steps;
    for (const auto& [context, step] : gets_) steps.insert(step);
    return steps;
}

void learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done) {
    forget_old_steps();
    learn_of_all(steps, std::move(done));
}

}  // namespace pmix_custom::pmix
