#include "pmix/bridge.h"

#include <cstring>

#include "base/log.h"
#include "job/environment.h"
#include "pmix/workarounds/release.h"

namespace pmix_custom::pmix {
namespace {

Bridge* the_bridge = nullptr;

template <class T>
void release(void* owned) {
    delete static_cast<T*>(owned);
}

}  // namespace

Bridge::Bridge(EventLoop& its_loop, Node& its_node, std::string its_tmp_directory, bool takes_short_cut)
    : loop(its_loop),
      node(its_node),
      service(node, library, takes_short_cut),
      sees_inside_libpmix(!why_waits_are_unseen()),
      tmp_directory(std::move(its_tmp_directory)) {
    the_bridge = this;
}

Bridge& bridge() {
    the_bridge->loop.assert_own_thread();
    return *the_bridge;
}

Node& node() {
    return bridge().node;
}

const Step& own_step() {
    return the_bridge->node.step;
}

bool sees_inside_libpmix() {
    return the_bridge->sees_inside_libpmix;
}

const std::string& tmp_directory() {
    return the_bridge->tmp_directory;
}

Clients& clients() {
    return the_bridge->clients;
}

OpenGets& open_gets() {
    return the_bridge->open_gets;
}

const std::string& shared_store() {
    return the_bridge->shared_store;
}

modex::ShortCut& short_cut() {
    return the_bridge->service.short_cut();
}

uint32_t group_calls() {
    return the_bridge->group_calls;
}

void count_group_call() {
    ++the_bridge->group_calls;
}

pmix_status_t upcall_failed(const std::exception& error) noexcept {
    try {
        log::error("a call from libpmix failed: {}", error.what());
    } catch (const std::bad_alloc&) {
        return PMIX_ERR_NOMEM;
    }
    return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? PMIX_ERR_NOMEM : PMIX_ERROR;
}

pmix_status_t on_loop(Action action) {
    the_bridge->loop.post(std::move(action));
    return PMIX_SUCCESS;
}

// libpmix has no call that runs a function on its thread, but registering nothing is harmless and completes there.
void on_progress_thread(Action action) {
    const auto run = [](pmix_status_t, void* context) {
        const std::unique_ptr<Action> owned(static_cast<Action*>(context));
        upcall([&] {
            (*owned)();
            return PMIX_SUCCESS;
        });
    };
    auto* context = new Action(std::move(action));
    if (PMIx_server_register_resources(nullptr, 0, run, context) != PMIX_SUCCESS) run(PMIX_ERROR, context);
}

pmix_status_t status_of(const Error& error) {
    switch (error.code) {
        case Errc::closed:
        case Errc::left:
        case Errc::lost:
            return PMIX_ERR_UNREACH;
        case Errc::timed_out:
            return PMIX_ERR_TIMEOUT;
        case Errc::not_found:
            return PMIX_ERR_NOT_FOUND;
        case Errc::too_large:
            return PMIX_ERR_OUT_OF_RESOURCE;
        case Errc::malformed:
            return PMIX_ERR_BAD_PARAM;
        case Errc::refused:
            return PMIX_ERR_NO_PERMISSIONS;
        case Errc::unsupported:
            return PMIX_ERR_NOT_SUPPORTED;
        case Errc::exists:
            return PMIX_ERR_DUPLICATE_KEY;
        case Errc::failed:
            break;
    }
    return PMIX_ERROR;
}

Result<> check(pmix_status_t status, std::string_view what) {
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
    return fail("{}: {}", what, PMIx_Error_string(status));
}

pmix_proc_t proc_of(ProcessId process) {
    pmix_proc_t proc{};
    namespace_of(process.step).copy(proc.nspace, PMIX_MAX_NSLEN);
    proc.rank = process.rank;
    return proc;
}

std::string_view namespace_in(const pmix_proc_t& proc) {
    return {proc.nspace, strnlen(proc.nspace, sizeof proc.nspace)};
}

std::optional<ProcessId> process_of(const pmix_proc_t& proc) {
    const auto step = step_of_namespace(namespace_in(proc));
    if (!step || step->job != own_step().id.job) return std::nullopt;
    return ProcessId{*step, proc.rank};
}

Result<Environment> environment_of_client(const pmix_proc_t& proc) {
    char** entries = nullptr;
    const auto made = check(PMIx_server_setup_fork(&proc, &entries), "libpmix's environment for a rank");
    Environment environment = environment_of(entries);
    for (char** entry = entries; entry != nullptr && *entry != nullptr; ++entry) std::free(*entry);
    std::free(static_cast<void*>(entries));
    if (!made) return failure_of(made);
    return environment;
}

std::optional<std::chrono::seconds> timeout_in(const InfoView& directives) {
    const int64_t seconds = directives.number(PMIX_TIMEOUT).value_or(0);
    if (seconds <= 0) return std::nullopt;
    return std::chrono::seconds(std::min<int64_t>(seconds, INT32_MAX));
}

void complete(pmix_modex_cbfunc_t callback, void* context, const Result<Bytes>& result) {
    if (!result || result->empty()) return callback(status_of(result), nullptr, 0, context, nullptr, nullptr);
    auto* kept = new Bytes(*result);
    callback(PMIX_SUCCESS, kept->data(), kept->size(), context, release<Bytes>, kept);
}

// Until libpmix 6.1, these two kinds of callback touch the client's send queue without a lock.
void complete(pmix_info_cbfunc_t callback, void* context, Result<InfoList> result) {
    if (callback == nullptr) return;
    const pmix_status_t status = status_of(result);
    auto* kept = new InfoList(std::move(result).value_or(InfoList()));
    on_progress_thread([=] { callback(status, kept->data(), kept->size(), context, release<InfoList>, kept); });
}

void complete(pmix_op_cbfunc_t callback, void* context, pmix_status_t status) {
    if (callback != nullptr) on_progress_thread([=] { callback(status, context); });
}

}  // namespace pmix_custom::pmix
