#include "pmix/other_steps.h"

#include "pmix/registration.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void learnt(StepId step, const Result<uint32_t>& size) {
    if (size) bridge().step_sizes[step] = *size;
    const auto waiting = bridge().step_waiters.extract(step);
    for (const Callback<>& done : waiting.mapped()) done(size.map([](uint32_t) {}));
}

void register_step(StepId step, const Layout& layout) {
    struct Registration {
        StepId step;
        uint32_t size;
        InfoList info;
    };
    const auto registered = [](pmix_status_t status, void* context) {
        const std::unique_ptr<Registration> owned(static_cast<Registration*>(context));
        upcall([&] {
            const auto size = check(status, "registering another step").map([&] { return owned->size; });
            return on_loop([id = owned->step, size] { learnt(id, size); });
        });
    };
    // Even its ranks on this node have another server, so none is local.
    auto* context = new Registration{step, layout.size(), describe_other_step(layout, own_step())};
    const pmix_status_t status = PMIx_server_register_nspace(proc_of({step, 0}).nspace, 0, context->info.data(),
                                                             context->info.size(), registered, context);
    if (status != PMIX_SUCCESS) registered(status, context);
}

void learn_of_one(StepId step, Callback<> done) {
    std::vector<Callback<>>& waiting = bridge().step_waiters[step];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;
    node().ask_coordinator(service::DescribeStep{step}, [step](const Result<Bytes>& encoded) {
        const auto layout = encoded.and_then(Layout::decode);
        layout ? register_step(step, *layout) : learnt(step, failure_of(layout));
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
