// Constructing and destructing groups, which is how MPI Sessions make communicators.
#include <algorithm>

#include "pmix/upcalls/collectives.h"
#include "pmix/workarounds/other_releases.h"
#include "pmix/workarounds/release.h"
#include "protocol/collective.h"

namespace pmix_custom::pmix {
namespace {

using Share = collective::GroupShare;

// No two proposals in a job are alike, so whichever one a group takes is unique without asking anybody.
uint64_t propose_context_id() {
    const Step& step = own_step();
    return (uint64_t{step.id.step & 0xffffU} << 47U) | (uint64_t{step.self} << 31U) | (group_calls() & 0x7fffffffU);
}

Result<Bytes> own_share(const InfoView& directives, bool across_steps) {
    Share share{propose_context_id(), {}, {}};
    // As in a fence, the blob would name the wrong ranks in another step.
    const pmix_value_t* endpoints = across_steps ? nullptr : directives.find(PMIX_GROUP_ENDPT_DATA);
    if (endpoints != nullptr && endpoints->type == PMIX_BYTE_OBJECT) {
        share.endpoints = Bytes(std::string(endpoints->data.bo.bytes, endpoints->data.bo.size));
    }
    InfoList member_info;
    for (const pmix_info_t& item : directives) {
        // PMIX_GROUP_INFO and PMIX_GROUP_INFO_ARRAY, which older headers lack.
        const bool is_members = key_of(item) == "pmix.grp.info" || key_of(item) == "pmix.grp.infoarray";
        if (is_members && library_major() >= 6) member_info.add(item);
    }
    return member_info.pack().map([&](const Bytes& packed) {
        share.member_info = packed;
        return wire::encode(share).flatten();
    });
}

Result<InfoList> group_from(const Bytes& shares, const std::vector<pmix_proc_t>& members, const RankSet& own,
                            bool wants_context_id) {
    InfoList group;
    uint64_t context_id = UINT64_MAX;
    std::string endpoints;
    for (wire::Reader reader(shares); !reader.finished();) {
        const auto share = reader.read<Share>();
        const auto member_info = InfoList::unpack(share.member_info);
        if (!reader.good() || !member_info) return fail(Errc::malformed, "a node's part of a group is malformed");
        context_id = std::min(context_id, share.context_id);
        endpoints += share.endpoints.view();
        for (const pmix_info_t& item : member_info->view()) group.add(item);
    }
    if (wants_context_id) group.add_size(PMIX_GROUP_CONTEXT_ID, context_id);
    const pmix_byte_object_t blob{endpoints.data(), endpoints.size()};
    if (!endpoints.empty()) {
        group.add(PMIX_GROUP_ENDPT_DATA, &blob, PMIX_BYTE_OBJECT);
        short_cut().leave_to_libpmix(own);
    }
    group.add_array(PMIX_GROUP_MEMBERSHIP, members, PMIX_PROC);
    return group;
}

bool all_on_this_node(const modex::Participants& members) {
    const Step& step = own_step();
    return members.others.empty() && step.layout.nodes_of(members.own) == std::vector{step.self};
}

pmix_status_t group(pmix_group_operation_t operation, char* name, const pmix_proc_t* procs, size_t count,
                    const pmix_info_t* info, size_t info_count, pmix_info_cbfunc_t callback, void* context) {
    return upcall([&] {
        count_group_call();
        const InfoView directives(info, info_count);
        const bool construct = operation == PMIX_GROUP_CONSTRUCT;
        // Later libpmix can also start a group from members who don't know each other. We need the whole list.
        if ((!construct && operation != PMIX_GROUP_DESTRUCT) || count == 0 ||
            directives.find("pmix.grp.btstrp") != nullptr || directives.find("pmix.grp.add") != nullptr) {
            return PMIX_ERR_NOT_SUPPORTED;
        }
        auto request = collective_request(Activity::group, procs, count, directives, context);
        if (!request) return status_of(request);
        // There is nobody to wait for. And if we promised a callback, libpmix 5.0.7 would ask a second time.
        if (!construct && all_on_this_node(request->participants)) return PMIX_OPERATION_SUCCEEDED;
        request->label = (construct ? "+" : "-") + std::string(name == nullptr ? "" : name);
        if (construct) {
            const auto share = own_share(directives, !request->participants.others.empty());
            if (!share) return status_of(share);
            request->data = *share;
        }
        return on_loop(
            [=, members = std::vector(procs, procs + count), wants_id = directives.flag(PMIX_GROUP_ASSIGN_CONTEXT_ID)] {
                if (construct) check_group();
                join_collective(request, [=](const Result<Bytes>& shares) {
                    complete(callback, context, shares.and_then([&](const Bytes& all) {
                        return construct ? group_from(all, members, request->participants.own, wants_id) : InfoList();
                    }));
                });
            });
    });
}

}  // namespace

void serve_groups(pmix_server_module_t& module) {
    module.group = group;
}

}  // namespace pmix_custom::pmix
