#include "pmix/registration.h"

#include <algorithm>

#include "base/text.h"
#include "job/process_mapping.h"
#include "pmix/bridge.h"

namespace pmix_custom::pmix {
namespace {

std::string comma_list(std::span<const Rank> ranks) {
    std::string list;
    for (const Rank rank : ranks) list.append(list.empty() ? "" : ",").append(std::to_string(rank));
    return list;
}

std::string pset_name(uint32_t app) {
    return fmt::format("slurm://app/{}", app);
}

InfoList describe_rank(const Layout& layout, Rank rank) {
    InfoList info;
    info.add_rank(PMIX_RANK, rank)
        .add_u32(PMIX_APPNUM, layout.app_of(rank))
        .add_u16(PMIX_LOCAL_RANK, layout.local_rank(rank))
        .add_u16(PMIX_NODE_RANK, layout.local_rank(rank))
        .add_u32(PMIX_NODEID, layout.node_of(rank));
    if (layout.apps().size() > 1) info.add_text(PMIX_PSET_NAME, pset_name(layout.app_of(rank)));
    return info;
}

InfoList describe_local_rank(const Step& step, const LocalFacts& local, Rank rank) {
    InfoList info = describe_rank(step.layout, rank);
    info.add_rank(PMIX_GLOBAL_RANK, rank)
        .add_rank(PMIX_APP_RANK, step.layout.rank_in_app(rank))
        .add_text(PMIX_HOSTNAME, step.node_name())
        .add_u32(PMIX_REINCARNATION, 0)
        .add_flag(PMIX_SPAWNED, step.parent.has_value());
    if (step.parent) {
        const pmix_proc_t parent = proc_of(*step.parent);
        info.add(PMIX_PARENT_ID, &parent, PMIX_PROC);
    }
    // A task that never reached its hook has no binding.
    if (const auto binding = local.bindings.find(rank); binding != local.bindings.end()) {
        if (!binding->second.cpuset.empty()) info.add_text(PMIX_CPUSET, binding->second.cpuset);
        if (binding->second.locality) info.add_text(PMIX_LOCALITY_STRING, *binding->second.locality);
    }
    return info;
}

InfoList outline_node(const Layout& layout, NodeId node) {
    InfoList info;
    info.add_text(PMIX_HOSTNAME, layout.name_of(node))
        .add_u32(PMIX_NODEID, node)
        .add_text(PMIX_LOCAL_PEERS, comma_list(layout.ranks_on(node)));
    return info;
}

InfoList describe_node(const Layout& layout, NodeId node) {
    const auto ranks = layout.ranks_on(node);
    InfoList info = outline_node(layout, node);
    info.add_rank(PMIX_LOCALLDR, ranks.front())
        .add_u32(PMIX_LOCAL_SIZE, static_cast<uint32_t>(ranks.size()))
        .add_u32(PMIX_NODE_SIZE, static_cast<uint32_t>(ranks.size()));
    return info;
}

// Plain lists: libpmix's own compression of names mangles dots and repeated groups of digits.
void add_maps(InfoList& info, const Layout& layout) {
    std::vector<std::string> ranks_by_node;
    for (NodeId node = 0; node < layout.node_count(); ++node)
        ranks_by_node.push_back(comma_list(layout.ranks_on(node)));
    info.add_text(PMIX_NODE_MAP, "raw:" + join(layout.node_names(), ","))
        .add_text(PMIX_PROC_MAP, "raw:" + join(ranks_by_node, ";"));
}

void add_apps(InfoList& info, const Layout& layout) {
    std::vector<std::string> sizes;
    std::vector<std::string> firsts;
    for (const Layout::App& app : layout.apps()) {
        InfoList one;
        one.add_u32(PMIX_APPNUM, static_cast<uint32_t>(sizes.size()))
            .add_u32(PMIX_APP_SIZE, app.size)
            .add_rank(PMIX_APPLDR, app.first);
        // libpmix 5 looks for a rank's process set here, and libpmix 4 among the rank's own keys.
        if (layout.apps().size() > 1) one.add_text(PMIX_PSET_NAME, pset_name(static_cast<uint32_t>(sizes.size())));
        info.add_list(PMIX_APP_INFO_ARRAY, std::move(one));
        sizes.push_back(std::to_string(app.size));
        firsts.push_back(std::to_string(app.first));
    }
    info.add_u32(PMIX_JOB_NUM_APPS, static_cast<uint32_t>(sizes.size()))
        .add_text("OMPI_APP_SIZES", join(sizes, " "))
        .add_text("OMPI_FIRST_RANKS", join(firsts, " "));
}

// For PMIx_Resolve_nodes and _peers. libpmix would expand its own maps to an entry for every rank, in every client.
void add_nodes(InfoList& info, const Layout& layout, const Settings& settings, std::optional<NodeId> here) {
    // libpmix takes time by the square of their number. From 5.0.7 it asks us instead; see queries.cpp.
    constexpr uint32_t always_listed = 4096;
    constexpr size_t max_map_bytes = 65536;
    info.add_text(PMIX_NODE_LIST, join(layout.node_names(), ","));
    if (const auto map = process_mapping(layout.node_of_each_rank(), max_map_bytes)) info.add_text(PMIX_ANL_MAP, *map);
    if (layout.node_count() > std::max(always_listed, settings.max_described_ranks)) return;
    for (NodeId node = 0; node < layout.node_count(); ++node) {
        if (node != here) info.add_list(PMIX_NODE_INFO_ARRAY, outline_node(layout, node));
    }
}

InfoList describe_job(const Layout& layout, const Settings& settings, std::optional<NodeId> here) {
    InfoList info;
    info.add_u32(PMIX_JOB_SIZE, layout.size())
        .add_u32(PMIX_MAX_PROCS, layout.size())
        .add_u32(PMIX_NUM_NODES, layout.node_count());
    add_apps(info, layout);
    settings.is_large(layout.size()) ? add_nodes(info, layout, settings, here) : add_maps(info, layout);
    if (here) info.add_list(PMIX_NODE_INFO_ARRAY, describe_node(layout, *here));
    return info;
}

}  // namespace

std::vector<std::string> pset_names(const Layout& layout) {
    std::vector<std::string> names;
    for (uint32_t app = 0; layout.apps().size() > 1 && app < layout.apps().size(); ++app)
        names.push_back(pset_name(app));
    return names;
}

InfoList describe_own_step(const Step& step, const LocalFacts& local) {
    InfoList info = describe_job(step.layout, step.settings, step.self);
    info.add_text(PMIX_JOBID, to_string(step.id))
        .add_u32(PMIX_UNIV_SIZE, step.universe_size)
        .add_text(PMIX_TMPDIR, local.tmp_directory)
        .add_text(PMIX_NSDIR, local.tmp_directory)
        .add_flag(PMIX_TDIR_RMCLEAN, true)
        .add_text(PMIX_HWLOC_XML_V2, local.topology_xml);
    // libpmix lets no client initialise unless it knows something of the last rank.
    const Rank first = step.settings.is_large(step.layout.size()) ? step.layout.size() - 1 : 0;
    for (Rank rank = first; rank < step.layout.size(); ++rank) {
        if (step.layout.node_of(rank) != step.self) info.add_list(PMIX_PROC_DATA, describe_rank(step.layout, rank));
    }
    for (const Rank rank : step.local_ranks()) info.add_list(PMIX_PROC_DATA, describe_local_rank(step, local, rank));
    return info;
}

InfoList describe_other_step(const Layout& layout, const Step& own) {
    return describe_job(layout, own.settings, layout.find_node(own.node_name()));
}

}  // namespace pmix_custom::pmix
