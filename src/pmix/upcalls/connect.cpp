// Connect and disconnect. They carry no data: the ranks get each other's data by direct modex.
#include "pmix/upcalls/collective_request.h"

namespace pmix_custom::pmix {
namespace {

void join_and_introduce(const Result<modex::CollectiveRequest>& request, const Bytes& participants,
                        const Callback<>& done) {
    join_collective(request, [=](const Result<Bytes>& result) {
        if (!result || request->kind != Activity::connect) return done(result.map([](const Bytes&) {}));
        std::vector<StepId> others;
        for (const auto& [step, ranks] : request->participants.others) others.push_back(step);
        bring_stand_ins(others, participants, done);
    });
}

template <Activity kind>
pmix_status_t synchronise(const pmix_proc_t* procs, size_t count, const pmix_info_t* info, size_t info_count,
                          pmix_op_cbfunc_t callback, void* context) {
    return upcall([&] {
        const InfoView directives(info, info_count);
        auto request = collective_request(kind, procs, count, directives, context);
        if (directives.requires_more_than({PMIX_TIMEOUT})) request = fail(Errc::unsupported, "directive");
        const Bytes participants(std::string(reinterpret_cast<const char*>(procs), count * sizeof *procs));
        return on_loop([=, request = std::move(request)] {
            join_and_introduce(request, participants,
                               [=](const Result<>& result) { complete(callback, context, status_of(result)); });
        });
    });
}

}  // namespace

void serve_connections(pmix_server_module_t& module) {
    module.connect = synchronise<Activity::connect>;
    module.disconnect = synchronise<Activity::disconnect>;
}

}  // namespace pmix_custom::pmix
