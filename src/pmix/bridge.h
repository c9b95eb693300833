// What every family of upcalls shares: the node, and the way between libpmix's thread and ours.
//
// An upcall copies its arguments, hands the work to the loop and returns. Its result goes back by the callback, from
// the loop where libpmix allows that, or else by way of on_progress_thread(). Neither thread ever waits for the other.
#pragma once

#include <pmix_server.h>

#include <atomic>
#include <exception>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "io/event_loop.h"
#include "modex/service.h"
#include "pmix/info.h"
#include "pmix/other_steps.h"
#include "pmix/real_library.h"
#include "pmix/workarounds/clients.h"
#include "pmix/workarounds/stand_in.h"

namespace pmix_custom::pmix {

// All the state of the bridge. The members before `clients` belong to the loop's thread.
struct Bridge {
    // libpmix is one per process, and its upcalls carry no context. So they find the one that was made last.
    Bridge(EventLoop& its_loop, Node& its_node, std::string its_tmp_directory, bool takes_short_cut);
    Bridge(const Bridge&) = delete;
    Bridge& operator=(const Bridge&) = delete;

    EventLoop& loop;
    Node& node;
    RealLibrary library;
    modex::Service service;
    OtherSteps other_steps;
    std::list<std::unique_ptr<StandIn>> stand_ins;  // for the connects that are about to end
    InfoList description;                           // of the step, until libpmix has registered it
    Clients clients;
    OpenGets open_gets;
    const bool sees_inside_libpmix;  // see internals.h
    const std::string tmp_directory;
    std::string shared_store;  // set before any client can connect
    std::atomic<uint32_t> group_calls = 0;
};

// Both throw on any thread but the loop's.
Bridge& bridge();
Node& node();
// The following functions are for any thread.
const Step& own_step();
bool sees_inside_libpmix();
const std::string& tmp_directory();
Clients& clients();
OpenGets& open_gets();
modex::ShortCut& short_cut();
// See workarounds/shared_store.h.
const std::string& shared_store();
// The count of the upcalls about groups so far.
uint32_t group_calls();
void count_group_call();

// Logs the error, and returns the status for the client.
pmix_status_t upcall_failed(const std::exception& error) noexcept;

// The body of an upcall. No exception may reach libpmix.
template <class Body>
pmix_status_t upcall(Body body) noexcept {
    try {
        return body();
    } catch (const std::exception& error) {
        return upcall_failed(error);
    }
}

// Returns what an upcall must: a promise of exactly one callback.
pmix_status_t on_loop(Action action);
void on_progress_thread(Action action);

pmix_status_t status_of(const Error& error);

template <class T>
pmix_status_t status_of(const Result<T>& result) {
    return result ? PMIX_SUCCESS : status_of(result.error());
}

Result<> check(pmix_status_t status, std::string_view what);

pmix_proc_t proc_of(ProcessId process);
std::string_view namespace_in(const pmix_proc_t& proc);

// Nothing unless the namespace is that of a step of this job. The rank may be one of libpmix's special values.
std::optional<ProcessId> process_of(const pmix_proc_t& proc);

// What a registered client needs to find the server.
Result<Environment> environment_of_client(const pmix_proc_t& proc);

// The client's PMIX_TIMEOUT, if it set one.
std::optional<std::chrono::seconds> timeout_in(const InfoView& directives);

// Each keeps the result alive until libpmix has finished with it.
void complete(pmix_modex_cbfunc_t callback, void* context, const Result<Bytes>& result);
void complete(pmix_info_cbfunc_t callback, void* context, Result<InfoList> result);
void complete(pmix_op_cbfunc_t callback, void* context, pmix_status_t status);

// Each family fills in its part of the table, and starts serving its messages.
void serve_lifecycle(pmix_server_module_t& module);
void serve_fences(pmix_server_module_t& module);
void serve_direct_modex(pmix_server_module_t& module);
void serve_connections(pmix_server_module_t& module);
void serve_groups(pmix_server_module_t& module);
void serve_names(pmix_server_module_t& module);
void serve_spawn(pmix_server_module_t& module);
void serve_events(pmix_server_module_t& module);
void serve_queries(pmix_server_module_t& module);
void serve_logging(pmix_server_module_t& module);
void serve_job_control(pmix_server_module_t& module);

// Has the agent see every get before libpmix does; see workarounds/get_hook.h.
void answer_gets_first();

// Both watches begin after libpmix has started.
void watch_lost_clients();
void watch_local_waits();  // shows the watchdog the waits that have not left libpmix yet

}  // namespace pmix_custom::pmix
