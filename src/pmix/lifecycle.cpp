// A client's init, finalize, abort and loss.
#include "pmix/bridge.h"

namespace pmix_custom::pmix {
namespace {

// The loop hears of these before it hears of anything that the client does next, its exit included.
template <void (LocalRanks::*change)(Rank)>
pmix_status_t note(const pmix_proc_t* proc, void* /*object*/, pmix_op_cbfunc_t /*callback*/, void* /*context*/) {
    return upcall([&] {
        on_loop([rank = proc->rank] { (node().local_ranks.*change)(rank); });
        return PMIX_OPERATION_SUCCEEDED;
    });
}

pmix_status_t connected(const pmix_proc_t* proc, void* object, pmix_info_t* /*info*/, size_t /*count*/,
                        pmix_op_cbfunc_t callback, void* context) {
    return note<&LocalRanks::connected>(proc, object, callback, context);
}

// An MPI job can't lose only some of its ranks, so the list of victims does not matter.
pmix_status_t abort(const pmix_proc_t* proc, void* /*object*/, int code, const char* message, pmix_proc_t* /*victims*/,
                    size_t /*count*/, pmix_op_cbfunc_t callback, void* context) {
    return upcall([&] {
        return on_loop([=, rank = proc->rank, text = std::string(message == nullptr ? "" : message)] {
            node().reporter.aborted(rank, code, text,
                                    [=](const Result<>&) { complete(callback, context, PMIX_SUCCESS); });
        });
    });
}

// libpmix folds losses that come close together into one event.
void lost(size_t /*handler*/, pmix_status_t /*code*/, const pmix_proc_t* source, pmix_info_t* info, size_t count,
          pmix_info_t* /*results*/, size_t /*result_count*/, pmix_event_notification_cbfunc_fn_t done, void* context) {
    upcall([&] {
        std::vector<const pmix_proc_t*> clients{source};
        for (const pmix_info_t& item : InfoView(info, count)) {
            if (item.value.type == PMIX_PROC) clients.push_back(item.value.data.proc);
        }
        for (const pmix_proc_t* client : clients) {
            const auto process = client == nullptr ? std::nullopt : process_of(*client);
            if (process) on_loop([rank = process->rank] { node().local_ranks.client_lost(rank); });
        }
        return PMIX_SUCCESS;
    });
    if (done != nullptr) done(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, context);
}

}  // namespace

void watch_lost_clients() {
    static pmix_status_t code = PMIX_ERR_LOST_CONNECTION;
    const pmix_hdlr_reg_cbfunc_t ignore = [](pmix_status_t, size_t, void*) {};
    PMIx_Register_event_handler(&code, 1, nullptr, 0, lost, ignore, nullptr);
}

void serve_lifecycle(pmix_server_module_t& module) {
    module.client_connected2 = connected;
    module.client_finalized = note<&LocalRanks::finalized>;
    module.abort = abort;
}

}  // namespace pmix_custom::pmix
