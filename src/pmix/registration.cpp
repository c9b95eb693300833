#include "pmix/registration.h"

#include <algorithm>

#include "base/text.h"
#include "pmix/bridge.h"
#include "quirks/mpich.h"
#include "quirks/open_mpi.h"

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

InfoList describe_rank(const Layout& layout, Rank rank, uint32_t node_rank) {
    InfoList info;
    info.add_rank(PMIX_RANK, rank)
        .add_u32(PMIX_APPNUM, layout.app_of(rank))
        .add_u16(PMIX_LOCAL_RANK, layout.local_rank(rank))
        .add_u16(PMIX_NODE_RANK, node_rank)
        .add_u32(PMIX_NODEID, layout.node_of(rank));
    if (layout.apps().size() > 1) info.add_text(PMIX_PSET_NAME, pset_name(layout.app_of(rank)));
    return info;
}

void add_binding(InfoList& info, const std::map<Rank, Topology::Binding>& bindings, Rank rank) {
    const auto own = bindings.find(rank);
    if (own == bindings.end()) return;
    const Topology::Binding& binding = own->second;
    info.add_text(PMIX_CPUSET, binding.cpuset).add_text(PMIX_LOCALITY_STRING, binding.locality);
    if (!binding.package) return;
    const auto shares_package = [&](const auto& other) { return other.second.package == binding.package; };
    info.add_u16(PMIX_PACKAGE_RANK, static_cast<uint32_t>(std::count_if(bindings.begin(), own, shares_package)));
}

InfoList describe_local_rank(const Step& step, const LocalFacts& local, Rank rank) {
    InfoList info = describe_rank(step.layout, rank, local.node_ranks.at(step.layout.local_rank(rank)));
    info.add_rank(PMIX_GLOBAL_RANK, rank)
        .add_rank(PMIX_APP_RANK, step.layout.rank_in_app(rank))
        .add_text(PMIX_HOSTNAME, step.node_name())
        .add_text(PMIX_PROCDIR, directory_of_rank(local.tmp_directory, rank))
        .add_u32(PMIX_REINCARNATION, 0)
        .add_flag(PMIX_SPAWNED, step.parent.has_value());
    if (step.parent) {
        const pmix_proc_t parent = proc_of(*step.parent);
        info.add(PMIX_PARENT_ID, &parent, PMIX_PROC);
    }
    add_binding(info, local.bindings, rank);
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

// Adds what only an app's own step knows of it.
using AppDetails = std::function<void(InfoList&, uint32_t app)>;

void add_apps(InfoList& info, const Layout& layout, const AppDetails& add_details) {
    const auto count = static_cast<uint32_t>(layout.apps().size());
    for (uint32_t number = 0; number < count; ++number) {
        const Layout::App& app = layout.apps()[number];
        InfoList one;
        one.add_u32(PMIX_APPNUM, number).add_u32(PMIX_APP_SIZE, app.size).add_rank(PMIX_APPLDR, app.first);
        // libpmix 5 looks for a rank's process set here, and libpmix 4 among the rank's own keys.
        if (count > 1) one.add_text(PMIX_PSET_NAME, pset_name(number));
        if (add_details) add_details(one, number);
        info.add_list(PMIX_APP_INFO_ARRAY, std::move(one));
    }
    info.add_u32(PMIX_JOB_NUM_APPS, count);
    for (const auto& [key, value] : open_mpi::app_keys(layout)) info.add_text(key.c_str(), value);
}

// For PMIx_Resolve_nodes and _peers. libpmix would expand its own maps to an entry for every rank, in every client.
void add_nodes(InfoList& info, const Layout& layout, const Settings& settings, std::optional<NodeId> here) {
    // A list of nodes takes each client time by the square of its length. From 5.0.7 a client can ask us instead (see
    // queries.cpp), but one in a container may be older.
    constexpr uint32_t always_listed = 4096;
    constexpr size_t max_map_bytes = 65536;
    info.add_text(PMIX_NODE_LIST, join(layout.node_names(), ","));
    if (const auto map = mpich::process_mapping(layout.node_of_each_rank(), max_map_bytes))
        info.add_text(PMIX_ANL_MAP, *map);
    if (layout.node_count() > std::max(always_listed, settings.max_described_ranks)) return;
    for (NodeId node = 0; node < layout.node_count(); ++node) {
        if (node != here) info.add_list(PMIX_NODE_INFO_ARRAY, outline_node(layout, node));
    }
}

InfoList describe_job(const Layout& layout, const Settings& settings, std::optional<NodeId> here,
                      const AppDetails& app_details = {}) {
    InfoList info;
    info.add_u32(PMIX_JOB_SIZE, layout.size())
        .add_u32(PMIX_MAX_PROCS, layout.size())
        .add_u32(PMIX_NUM_NODES, layout.node_count());
    add_apps(info, layout, app_details);
    if (settings.is_large(layout.size())) {
        add_nodes(info, layout, settings, here);
    } else {
        add_maps(info, layout);
    }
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

std::string server_namespace(StepId step) {
    return "pmix_custom." + to_string(step);
}

std::string directory_of_rank(const std::string& tmp_directory, Rank rank) {
    return fmt::format("{}/{}", tmp_directory, rank);
}

std::optional<std::string> command_of(const Step& step, uint32_t app) {
    if (app < step.programs.size()) return join(step.programs[app].argv, " ");
    const TaskCommand* command = command_of_app(step.commands, app, step.layout.apps().size());
    if (command == nullptr || command->is_cut) return std::nullopt;
    return join(command->words, " ");
}

InfoList describe_own_step(const Step& step, const LocalFacts& local) {
    InfoList info = describe_job(step.layout, step.settings, step.self, [&](InfoList& list, uint32_t app) {
        list.add_text(PMIX_WDIR, app < step.programs.size() ? step.programs[app].directory : local.working_directory);
        if (const auto command = command_of(step, app)) list.add_text(PMIX_APP_ARGV, *command);
    });
    std::vector<pmix_proc_t> local_procs;
    for (const Rank rank : step.local_ranks()) local_procs.push_back(proc_of({step.id, rank}));
    // Open MPI looks only at whether the key is there.
    if (local.oversubscribed) info.add_flag(PMIX_NODE_OVERSUBSCRIBED, true);
    info.add_text(PMIX_JOBID, to_string(step.id))
        .add_u32(PMIX_SESSION_ID, step.id.job)
        .add_text(PMIX_NSPACE, namespace_of(step.id))
        .add_text(PMIX_SERVER_NSPACE, server_namespace(step.id))
        .add_rank(PMIX_SERVER_RANK, step.self)
        .add_array(PMIX_LOCAL_PROCS, local_procs, PMIX_PROC)
        .add_u32(PMIX_UNIV_SIZE, step.universe_size)
        .add_text(PMIX_TMPDIR, local.tmp_directory)
        .add_text(PMIX_NSDIR, local.tmp_directory)
        .add_flag(PMIX_TDIR_RMCLEAN, true)
        .add_text(PMIX_HWLOC_XML_V2, local.topology_xml);
    // libpmix lets no client initialise unless it knows something of the last rank.
    const Rank first = step.settings.is_large(step.layout.size()) ? step.layout.size() - 1 : 0;
    for (Rank rank = first; rank < step.layout.size(); ++rank) {
        if (step.layout.node_of(rank) == step.self) continue;
        info.add_list(PMIX_PROC_DATA, describe_rank(step.layout, rank, step.layout.local_rank(rank)));
    }
    for (const Rank rank : step.local_ranks()) info.add_list(PMIX_PROC_DATA, describe_local_rank(step, local, rank));
    return info;
}

InfoList describe_other_step(const Layout& layout, const Step& own, const std::vector<service::Neighbour>& neighbours) {
    InfoList info = describe_job(layout, own.settings, layout.find_node(own.node_name()));
    // libpmix lets no client initialise unless it knows something of the step's last rank, and the stand-in is one.
    if (const Rank last = layout.size() - 1; neighbours.empty() || neighbours.back().rank != last) {
        info.add_list(PMIX_PROC_DATA, describe_rank(layout, last, layout.local_rank(last)));
    }
    for (const service::Neighbour& neighbour : neighbours) {
        if (neighbour.rank >= layout.size()) continue;
        InfoList one = describe_rank(layout, neighbour.rank, neighbour.node_rank);
        one.add_text(PMIX_HOSTNAME, own.node_name());
        if (!neighbour.cpuset.empty()) {
            one.add_text(PMIX_CPUSET, neighbour.cpuset).add_text(PMIX_LOCALITY_STRING, neighbour.locality);
        }
        info.add_list(PMIX_PROC_DATA, std::move(one));
    }
    return info;
}

}  // namespace pmix_custom::pmix
