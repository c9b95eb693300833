#include "pmix/topology.h"

#include <hwloc.h>
#include <pmix_server.h>

#include <cstdlib>

namespace pmix_custom::pmix {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

Bitmap new_bitmap() {
    Bitmap set(hwloc_bitmap_alloc(), hwloc_bitmap_free);
    if (!set) throw std::bad_alloc();
    return set;
}

// Sets an attribute of the XML's root to a list such as "0-3,8". hwloc leaves out what is not allowed while it loads a
// topology, and has no call to tell it beforehand.
void allow(std::string& xml, const std::string& attribute, const std::string& list) {
    const Bitmap set = new_bitmap();
    const size_t name = xml.find(attribute + "=\"");
    if (list.empty() || name == std::string::npos || hwloc_bitmap_list_sscanf(set.get(), list.c_str()) != 0) return;
    std::string mask(static_cast<size_t>(hwloc_bitmap_snprintf(nullptr, 0, set.get())), '\0');
    hwloc_bitmap_snprintf(mask.data(), mask.size() + 1, set.get());
    const size_t value = name + attribute.size() + 2;
    xml.replace(value, xml.find('"', value) - value, mask);
}

std::optional<std::string> describe(pmix_status_t (*generate)(const pmix_cpuset_t*, char**), hwloc_bitmap_t cpus) {
    std::string source = "hwloc";
    const pmix_cpuset_t cpuset{source.data(), cpus};
    char* text = nullptr;
    const pmix_status_t status = generate(&cpuset, &text);
    const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
    if (status != PMIX_SUCCESS || text == nullptr) return std::nullopt;
    return text;
}

}  // namespace

void Topology::Destroy::operator()(hwloc_topology* topology) const {
    hwloc_topology_destroy(topology);
}

Result<Topology> Topology::load(std::string machine, const std::string& cpus, const std::string& numa_nodes) {
    allow(machine, "allowed_cpuset", cpus);
    allow(machine, "allowed_nodeset", numa_nodes);
    hwloc_topology_t raw = nullptr;
    if (hwloc_topology_init(&raw) != 0) return fail_errno("hwloc");
    Topology topology;
    topology.topology_.reset(raw);
    hwloc_topology_set_io_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM) != 0 ||
        hwloc_topology_set_xmlbuffer(raw, machine.c_str(), static_cast<int>(machine.size() + 1)) != 0 ||
        hwloc_topology_load(raw) != 0) {
        return fail_errno("hwloc can't load the node's topology");
    }
    if (hwloc_bitmap_isequal(hwloc_topology_get_allowed_cpuset(raw), hwloc_topology_get_complete_cpuset(raw)) != 0 &&
        hwloc_bitmap_isequal(hwloc_topology_get_allowed_nodeset(raw), hwloc_topology_get_complete_nodeset(raw)) != 0) {
        topology.xml_of_whole_node_ = std::move(machine);
    }
    return topology;
}

Result<std::string> Topology::take_xml() {
    if (!xml_of_whole_node_.empty()) return std::exchange(xml_of_whole_node_, {});
    char* buffer = nullptr;
    int size = 0;
    if (hwloc_topology_export_xmlbuffer(get(), &buffer, &size, 0) != 0) return fail_errno("hwloc can't write XML");
    std::string xml(buffer);
    hwloc_free_xmlbuffer(get(), buffer);
    return xml;
}

size_t Topology::cpu_count() const {
    return static_cast<size_t>(hwloc_bitmap_weight(hwloc_topology_get_allowed_cpuset(get())));
}

std::optional<Topology::Binding> Topology::binding_of(const std::vector<uint32_t>& cpus) const {
    const Bitmap set = new_bitmap();
    for (const uint32_t cpu : cpus) hwloc_bitmap_set(set.get(), cpu);
    if (hwloc_bitmap_isincluded(hwloc_topology_get_complete_cpuset(get()), set.get()) != 0) return std::nullopt;
    const auto cpuset = describe(PMIx_server_generate_cpuset_string, set.get());
    const auto locality = describe(PMIx_server_generate_locality_string, set.get());
    if (!cpuset || !locality) return std::nullopt;
    hwloc_obj_t around = hwloc_get_obj_covering_cpuset(get(), set.get());
    while (around != nullptr && around->type != HWLOC_OBJ_PACKAGE) around = around->parent;
    return Binding{*cpuset, *locality, around == nullptr ? std::nullopt : std::optional(around->logical_index)};
}

}  // namespace pmix_custom::pmix
