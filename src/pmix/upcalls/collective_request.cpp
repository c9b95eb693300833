#include "pmix/upcalls/collective_request.h"

#include <algorithm>
#include <set>

#include "pmix/workarounds/internals.h"

namespace pmix_custom::pmix {
namespace {

bool lacks_a_local_rank(const RankSet& ranks, const void* upcall_context) {
    const int arrived = sees_inside_libpmix() ? pmix_custom_count_arrivals(upcall_context) : -1;
    return arrived >= 0 && static_cast<size_t>(arrived) < own_step().count_local(ranks);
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
    request ? bridge().service.join(*request, std::move(done)) : done(failure_of(request));
}

}  // namespace pmix_custom::pmix
