#include "pmix/upcalls/collectives.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "pmix/workarounds/get_hook.h"
#include "pmix/workarounds/internals.h"
#include "pmix/workarounds/release.h"

namespace pmix_custom::pmix {
namespace {

bool lacks_a_local_rank(const RankSet& ranks, const void* upcall_context) {
    const int arrived = sees_inside_libpmix() ? pmix_custom_count_arrivals(upcall_context) : -1;
    return arrived >= 0 && static_cast<size_t>(arrived) < own_step().count_local(ranks);
}

pmix_status_t fence(const pmix_proc_t* procs, size_t count, const pmix_info_t* info, size_t info_count, char* data,
                    size_t size, pmix_modex_cbfunc_t callback, void* context) {
    return upcall([&] {
        // The data is ours to free.
        const Bytes blob(std::shared_ptr<char>(data, std::free), {data, data == nullptr ? 0 : size});
        const InfoView directives(info, info_count);
        auto request = collective_request(Activity::fence, procs, count, directives, context);
        if (directives.requires_more_than({PMIX_COLLECT_DATA, PMIX_TIMEOUT}))
            request = fail(Errc::unsupported, "directive");
        // A blob numbers ranks by the namespaces on its own node, so across steps gets must fetch for themselves.
        if (request && directives.flag(PMIX_COLLECT_DATA) && request->participants.others.empty()) {
            request->collected = {blob, sees_inside_libpmix() && pmix_custom_has_foreign_client(),
                                  library_major() >= 7};
        }
        return on_loop([=, request = std::move(request)] {
            join_collective(request, [=](const Result<Bytes>& result) { complete(callback, context, result); });
        });
    });
}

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

Result<modex::Participants> participants_in(const pmix_proc_t* procs, size_t count) {
    const Step& step = own_step();
    std::map<StepId, std::vector<Rank>> listed;
    std::set<StepId> whole;
    for (const pmix_proc_t& proc : std::span(procs, count)) {
        const auto process = process_of(proc);
        if (!process) return fail(Errc::not_found, "no such namespace");
        if (proc.rank == PMIX_RANK_WILDCARD) {
            whole.insert(process->step);
        } else if (proc.rank >= (process->step == step.id ? step.layout.size() : max_ranks)) {
            return fail(Errc::malformed, "no such rank");
        }
        listed[process->step].push_back(proc.rank);
    }
    modex::Participants participants;
    for (auto& [id, ranks] : listed) {
        if (id == step.id) {
            participants.own = whole.contains(id) ? RankSet::all(step.layout.size()) : RankSet::of(std::move(ranks));
        } else {
            participants.others[id] = whole.contains(id) ? RankSet() : RankSet::of(std::move(ranks));
        }
    }
    return participants;
}

Result<modex::CollectiveRequest> collective_request(Activity kind, const pmix_proc_t* procs, size_t count,
                                                    const InfoView& directives, const void* upcall_context) {
    auto participants = participants_in(procs, count);
    if (!participants) return failure_of(participants);
    const bool incomplete = directives.number(PMIX_LOCAL_COLLECTIVE_STATUS).value_or(PMIX_SUCCESS) != PMIX_SUCCESS ||
                            lacks_a_local_rank(participants->own, upcall_context);
    return modex::CollectiveRequest{.kind = kind,
                                    .participants = std::move(*participants),
                                    .timeout = timeout_in(directives),
                                    .is_incomplete = incomplete,
                                    .handle = upcall_context};
}

void join_collective(const Result<modex::CollectiveRequest>& request, Callback<Bytes> done) {
    if (!request) return done(failure_of(request));
    bridge().service.join(*request, std::move(done));
}

void serve_fences(pmix_server_module_t& module) {
    module.fence_nb = fence;
}

// Connect and disconnect carry no data: the ranks get each other's data by direct modex.
void serve_connections(pmix_server_module_t& module) {
    module.connect = synchronise<Activity::connect>;
    module.disconnect = synchronise<Activity::disconnect>;
}

}  // namespace pmix_custom::pmix
