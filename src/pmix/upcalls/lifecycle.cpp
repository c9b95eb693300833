// A client's init, finalize, abort and loss.
#include <sys/stat.h>

#include "linux/client_gate.h"
#include "pmix/bridge.h"
#include "pmix/registration.h"
#include "pmix/workarounds/gate.h"
#include "pmix/workarounds/repairs.h"
#include "pmix/workarounds/shared_store.h"

namespace pmix_custom::pmix {
namespace {

bool is_stand_in(const pmix_proc_t& client) {
    return namespace_in(client) != namespace_of(own_step().id);
}

void count_local_ranks(size_t count) {
    auto* info = new InfoList();
    info->add_flag(PMIX_REGISTER_NODATA, true);
    const auto release = [](pmix_status_t, void* owned) { delete static_cast<InfoList*>(owned); };
    const pmix_status_t status = PMIx_server_register_nspace(
        proc_of({own_step().id, 0}).nspace, static_cast<int>(count), info->data(), info->size(), release, info);
    if (status != PMIX_SUCCESS) release(status, info);
}

// libpmix has one store for all of a step's clients on a node: that of the last to connect.
void tell_of_unlike_stores(Rank rank, Rank neighbour) {
    static bool has_told = false;
    if (std::exchange(has_told, true)) return;
    const std::string message = fmt::format(
        "of {}, only one can use libpmix's shared store, so their gets may fail. That happens when a container hides "
        "the spool from some ranks. Set SLURM_PMIX_STORE=hash.",
        own_step().layout.describe(RankSet::of({rank, neighbour})));
    node().uplink.tell(control::Notice{message, control::Notice::Kind::unlike_stores});
}

// The client is still in PMIx_Init, so the loop hears of its arrival before any of its requests.
pmix_status_t connected(const pmix_proc_t* proc, void* /*object*/, pmix_info_t* /*info*/, size_t /*count*/,
                        pmix_op_cbfunc_t /*callback*/, void* /*context*/) {
    return upcall([&] {
        if (is_stand_in(*proc)) {
            free_reader_slots(shared_store(), namespace_in(*proc));
            return PMIX_OPERATION_SUCCEEDED;
        }
        // The directory is made only now, since most steps have no clients.
        mkdir(directory_of_rank(tmp_directory(), proc->rank).c_str(), 0700);
        const Clients::Arrival client = clients().connected(proc->rank, latest_greeting());
        if (client.is_later) short_cut().close();
        if (client.begins_round) pmix_custom_outdate_other_nodes();
        // A client takes its slot before it connects. Freeing them only now gives each first program one of its own.
        if (client.is_last) free_reader_slots(shared_store(), namespace_in(*proc));
        const pid_t program = client_of(client.task);
        const bool under_shell = own_step().is_under_shell(program, client.task);
        // A shell's program must not wait inside libpmix for tasks that have ended: we could not fail its call there.
        const size_t absent = client.replaces_lost || under_shell ? clients().absent(under_shell) : 0;
        if (client.replaces_lost || absent > 0) count_local_ranks(own_step().local_ranks().size() - absent);
        on_loop([rank = proc->rank, client, program] {
            bridge().service.connected(rank, static_cast<uint32_t>(program), client.is_second);
            if (client.unlike) tell_of_unlike_stores(rank, *client.unlike);
        });
        return PMIX_OPERATION_SUCCEEDED;
    });
}

pmix_status_t finalized(const pmix_proc_t* proc, void* /*object*/, pmix_op_cbfunc_t callback, void* context) {
    return upcall([&] {
        if (is_stand_in(*proc)) return PMIX_OPERATION_SUCCEEDED;
        clients().finalized(proc->rank);
        free_reader_slots(shared_store(), namespace_in(*proc));
        return on_loop([=, rank = proc->rank] {
            // The client goes on only once the coordinator is being told, which so never takes a later loss for harm.
            node().local_ranks.finalized(rank);
            complete(callback, context, PMIX_SUCCESS);
        });
    });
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
        std::vector<const pmix_proc_t*> losses{source};
        for (const pmix_info_t& item : InfoView(info, count)) {
            if (item.value.type == PMIX_PROC) losses.push_back(item.value.data.proc);
        }
        for (const pmix_proc_t* client : losses) {
            const auto process = client == nullptr ? std::nullopt : process_of(*client);
            if (!process || process->step != own_step().id) continue;
            clients().lost(process->rank);
            free_reader_slots(shared_store(), namespace_in(*client));
            on_loop([rank = process->rank] { node().local_ranks.client_lost(rank); });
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
    module.client_finalized = finalized;
    module.abort = abort;
}

}  // namespace pmix_custom::pmix

bool pmix_custom_is_own_step(const char* nspace) {
    static const std::string own = pmix_custom::namespace_of(pmix_custom::pmix::own_step().id);
    return nspace == own;
}

bool pmix_custom_short_cut_is_open() {
    return pmix_custom::pmix::short_cut().is_open();
}
