#include "pmix/other_steps.h"

#include <unistd.h>

#include "pmix/registration.h"
#include "pmix/workarounds/stand_in.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void learnt(StepId step, const Result<uint32_t>& size) {
    if (size) bridge().step_sizes[step] = *size;
    const auto waiting = bridge().step_waiters.extract(step);
    for (const Callback<>& done : waiting.mapped()) done(size.map([](uint32_t) {}));
}

// Its real ranks have another server, even those on this node. Its one client here is the stand-in, which needs a place
// in libpmix's shared store, but which no collective is to wait for.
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
    // From there, libpmix does all three before it reads any client's request.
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
    // If its agent here has gone, so have its ranks.
    node().ask_coordinator(service::GetNeighbours{step, *here}, [step, layout](const auto& neighbours) {
        register_step(step, layout, neighbours.value_or(service::GetNeighbours::Reply()));
    });
}

void learn_of_one(StepId step, Callback<> done) {
    std::vector<Callback<>>& waiting = bridge().step_waiters[step];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;
    node().ask_coordinator(service::DescribeStep{step}, [step](const Result<Bytes>& encoded) {
        const auto layout = encoded.and_then(Layout::decode);
        layout ? meet_neighbours(step, *layout) : learnt(step, failure_of(layout));
    });
}

}  // namespace

void learn_of(const std::vector<StepId>& steps, Callback<std::map<StepId, uint32_t>> done) {
    std::map<StepId, uint32_t> sizes;
    for (const StepId step : steps) {
        if (bridge().step_sizes.contains(step)) {
            sizes[step] = bridge().step_sizes[step];
            continue;
        }
        return learn_of_one(step, [steps, done = std::move(done)](const Result<>& known) {
            known ? learn_of(steps, done) : done(failure_of(known));
        });
    }
    done(std::move(sizes));
}

}  // namespace pmix_custom::pmix
