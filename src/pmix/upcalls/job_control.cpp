// Signals for the caller's own step. libpmix itself serves requests to remove files.
#include <csignal>

#include "pmix/upcalls/collectives.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

Result<service::Signal> signal_in(const InfoView& directives) {
    if (directives.flag(PMIX_JOB_CTRL_KILL)) return service::Signal{{}, SIGKILL};
    if (directives.flag(PMIX_JOB_CTRL_TERMINATE)) return service::Signal{{}, SIGTERM, true};
    if (directives.flag(PMIX_JOB_CTRL_PAUSE)) return service::Signal{{}, SIGSTOP};
    if (directives.flag(PMIX_JOB_CTRL_RESUME)) return service::Signal{{}, SIGCONT};
    const auto number = directives.number(PMIX_JOB_CTRL_SIGNAL);
    if (!number) return fail(Errc::unsupported, "no such directive");
    if (*number <= 0 || *number >= NSIG) return fail(Errc::malformed, "no such signal");
    return service::Signal{{}, static_cast<int32_t>(*number)};
}

pmix_status_t job_control(const pmix_proc_t* /*caller*/, const pmix_proc_t* targets, size_t count,
                          const pmix_info_t* info, size_t info_count, pmix_info_cbfunc_t callback, void* context) {
    return upcall([&] {
        auto signal = signal_in({info, info_count});
        if (!signal) return status_of(signal);
        const auto named = participants_in(targets, count);
        if (!named && named.error().code == Errc::malformed) return status_of(named);
        if (!named || !named->others.empty()) return PMIX_ERR_NO_PERMISSIONS;
        signal->ranks = count == 0 ? RankSet::all(own_step().layout.size()) : named->own;
        return on_loop([=] {
            node().uplink.tell(*signal);
            complete(callback, context, InfoList());
        });
    });
}

}  // namespace

void serve_job_control(pmix_server_module_t& module) {
    module.job_control = job_control;
}

}  // namespace pmix_custom::pmix
