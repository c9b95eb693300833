// PMIx_Log. A client's standard streams are srun's, and its system log is the slurmd log.
#include "base/log.h"
#include "base/text.h"
#include "pmix/bridge.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void say(std::vector<service::Say> texts, pmix_op_cbfunc_t callback, void* context) {
    // The requests keep their order, so the last reply stands for all.
    for (const service::Say& text : texts) {
        const pmix_op_cbfunc_t after_last = &text == &texts.back() ? callback : nullptr;
        node().ask_coordinator(text,
                               [=](const Result<Empty>& said) { complete(after_last, context, status_of(said)); });
    }
}

void log_for_client(const pmix_proc_t* client, const pmix_info_t* info, size_t count, const pmix_info_t* directives,
                    size_t directive_count, pmix_op_cbfunc_t callback, void* context) {
    const pmix_status_t taken = upcall([&] {
        std::vector<service::Say> texts;
        bool logged = false;
        for (const pmix_info_t& item : InfoView(info, count)) {
            const std::string_view channel = key_of(item);
            if (item.value.type != PMIX_STRING || item.value.data.string == nullptr) continue;
            if (channel == PMIX_LOG_STDERR || channel == PMIX_LOG_STDOUT) {
                texts.push_back({item.value.data.string, channel == PMIX_LOG_STDERR});
            } else if (channel == PMIX_LOG_SYSLOG || channel == PMIX_LOG_LOCAL_SYSLOG ||
                       channel == PMIX_LOG_GLOBAL_SYSLOG) {
                log::info("rank {} logs: {}", client->rank, printable(trim(item.value.data.string)));
            } else {
                continue;
            }
            logged = true;
            if (InfoView(directives, directive_count).flag(PMIX_LOG_ONCE)) break;
        }
        if (!logged) return PMIX_ERR_NOT_SUPPORTED;
        if (texts.empty()) return PMIX_OPERATION_SUCCEEDED;
        return on_loop([=] { say(texts, callback, context); });
    });
    if (taken != PMIX_SUCCESS) complete(callback, context, taken == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : taken);
}

}  // namespace

void serve_logging(pmix_server_module_t& module) {
    module.log = log_for_client;
}

}  // namespace pmix_custom::pmix
