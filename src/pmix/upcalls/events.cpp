// Events that reach beyond their node, and news of ranks that have died.
#include <sys/wait.h>

#include "base/log.h"
#include "pmix/bridge.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void notify_clients(pmix_status_t code, std::optional<pmix_proc_t> source, pmix_data_range_t range, InfoList info) {
    // libpmix reads both later, on its own thread.
    struct Kept {
        std::optional<pmix_proc_t> source;
        InfoList info;
    };
    const auto release = [](pmix_status_t, void* owned) { delete static_cast<Kept*>(owned); };
    auto* kept = new Kept{source, std::move(info)};
    const pmix_status_t status = PMIx_Notify_event(code, kept->source ? &*kept->source : nullptr, range,
                                                   kept->info.data(), kept->info.size(), release, kept);
    if (status != PMIX_SUCCESS) release(status, kept);
}

// libpmix has told this node's clients already.
pmix_status_t notify(pmix_status_t code, const pmix_proc_t* source, pmix_data_range_t range, pmix_info_t* info,
                     size_t count, pmix_op_cbfunc_t /*callback*/, void* /*context*/) {
    return upcall([&] {
        const auto origin = source == nullptr ? std::nullopt : process_of(*source);
        if (!origin || range == PMIX_RANGE_LOCAL || range == PMIX_RANGE_PROC_LOCAL) return PMIX_OPERATION_SUCCEEDED;
        log::debug("event {} from rank {}", code, origin->rank);
        if (range == PMIX_RANGE_RM) return PMIX_OPERATION_SUCCEEDED;

        InfoList details;
        for (const pmix_info_t& item : InfoView(info, count)) {
            // libpmix's own mark on what it has already delivered.
            if (key_of(item) != "pmix.srvr.internal.notify" && item.value.type != PMIX_POINTER) details.add(item);
        }
        const auto packed = details.pack();
        if (!packed) return status_of(packed);
        const auto scope = range == PMIX_RANGE_NAMESPACE ? service::Scope::step : service::Scope::job;
        on_loop([event = service::Event{code, *origin, scope, range, *packed}] { node().uplink.tell(event); });
        return PMIX_OPERATION_SUCCEEDED;
    });
}

void deliver(const service::Event& event) {
    auto details = InfoList::unpack(event.details);
    if (!details) return log::error("dropped event {}: {}", event.code, details.error().message);
    notify_clients(event.code, proc_of(event.source), event.range, std::move(*details));
}

void announce_deaths(const RankSet& ranks, pmix_status_t code) {
    if (!ranks.valid_for(own_step().layout.size())) return;
    for (const Rank rank : ranks.expand()) {
        const pmix_proc_t dead = proc_of({own_step().id, rank});
        InfoList details;
        details.add(PMIX_EVENT_AFFECTED_PROC, &dead, PMIX_PROC);
        notify_clients(code, std::nullopt, PMIX_RANGE_LOCAL, std::move(details));
    }
}

}  // namespace

void serve_events(pmix_server_module_t& module) {
    module.notify_event = notify;
    Messenger& coordinator = node().uplink.messenger();
    coordinator.on<service::Event>([](PeerId, const service::Event& event) { deliver(event); });
    coordinator.on<control::Died>([](PeerId, const control::Died& dead) {
        announce_deaths(dead.by_signal, PMIX_ERR_PROC_ABORTED_BY_SIG);
        announce_deaths(dead.otherwise, PMIX_ERR_PROC_TERM_WO_SYNC);
    });
}

}  // namespace pmix_custom::pmix
