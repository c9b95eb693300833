#include "base/process.h"
#include "base/text.h"
#include "job/environment.h"
#include "pmix/bridge.h"
#include "pmix/info.h"
#include "pmix/other_steps.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {
namespace {

void apply(const InfoView& directives, Program& program) {
    if (const auto directory = directives.text(PMIX_WDIR)) program.directory = *directory;
    if (const auto hosts = directives.text(PMIX_HOST)) {
        const auto names = split(*hosts, ", ");
        program.hosts.assign(names.begin(), names.end());
    }
    for (const pmix_info_t& item : directives) {
        if (item.value.type != PMIX_ENVAR || key_of(item) != PMIX_SET_ENVAR) continue;
        const pmix_envar_t& variable = item.value.data.envar;
        if (variable.envar != nullptr && variable.value != nullptr)
            program.environment[variable.envar] = variable.value;
    }
}

Program program_of(const pmix_app_t& app, const InfoView& job_directives) {
    Program program{strings_of(app.argv),
                    environment_of(app.env),
                    app.cwd == nullptr ? "" : app.cwd,
                    {},
                    static_cast<uint32_t>(std::max(app.maxprocs, 0))};
    if (app.cmd != nullptr) {
        program.argv.resize(std::max<size_t>(program.argv.size(), 1));
        program.argv.front() = app.cmd;
    }
    apply(job_directives, program);
    apply({app.info, app.ninfo}, program);
    return program;
}

bool can_honour(const InfoView& directives) {
    // A host file or added hosts would change where the ranks run, so they can't just be ignored.
    for (const char* key : {PMIX_HOSTFILE, PMIX_ADD_HOST, PMIX_ADD_HOSTFILE}) {
        if (directives.find(key) != nullptr) return false;
    }
    return !directives.requires_more_than({PMIX_WDIR, PMIX_HOST, PMIX_SET_ENVAR});
}

void ask_coordinator(const service::Spawn& request, pmix_spawn_cbfunc_t callback, void* context) {
    const auto finish = [=](pmix_status_t status, std::optional<StepId> child) {
        pmix_proc_t proc = child ? proc_of({*child, 0}) : pmix_proc_t{};
        callback(status, proc.nspace, context);
    };
    node().spawn(request.parent, request.programs, [finish](const Result<StepId>& child) {
        if (!child) return finish(PMIX_ERR_JOB_FAILED_TO_LAUNCH, {});
        // A short-lived child may have gone already, and has started all the same.
        learn_of({*child}, [finish, child](const auto&) { finish(PMIX_SUCCESS, *child); });
    });
}

pmix_status_t spawn(const pmix_proc_t* proc, const pmix_info_t* info, size_t info_count, const pmix_app_t* apps,
                    size_t app_count, pmix_spawn_cbfunc_t callback, void* context) {
    return upcall([&] {
        const InfoView directives(info, info_count);
        service::Spawn request{proc->rank, {}};
        for (const pmix_app_t& app : std::span(apps, app_count)) {
            if (!can_honour(directives) || !can_honour({app.info, app.ninfo})) return PMIX_ERR_NOT_SUPPORTED;
            request.programs.push_back(program_of(app, directives));
        }
        return on_loop([=] { ask_coordinator(request, callback, context); });
    });
}

}  // namespace

void serve_spawn(pmix_server_module_t& module) {
    module.spawn = spawn;
}

}  // namespace pmix_custom::pmix
