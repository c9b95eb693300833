#include "keeper/topology_cache.h"

#include <fcntl.h>
#include <hwloc.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace pmix_custom::keeper {
namespace {

// The cache's first line: whatever would make the rest stale.
std::string validity() {
    std::string line = PACKAGE_VERSION;
    for (const char* path :
         {"/proc/sys/kernel/random/boot_id", "/sys/devices/system/cpu/online", "/sys/devices/system/node/online"}) {
        line.append(" ").append(trim(read_file(path, 4096).value_or("")));
    }
    return line + "\n";
}

// The whole machine, whatever cgroup we are in.
Result<std::string> discover() {
    // hwloc's plugins probe GPUs and displays, and loading them is most of its cost.
    setenv("HWLOC_PLUGINS_PATH", "/nonexistent", 1);
    hwloc_topology_t machine = nullptr;
    if (hwloc_topology_init(&machine) != 0) return fail_errno("hwloc");
    const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(machine, hwloc_topology_destroy);
    // MPI libraries choose a network card by its distance from the rank.
    hwloc_topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    char* buffer = nullptr;
    int size = 0;
    if (hwloc_topology_load(machine) != 0 || hwloc_topology_export_xmlbuffer(machine, &buffer, &size, 0) != 0)
        return fail_errno("hwloc can't discover the node");
    std::string xml(buffer);
    hwloc_free_xmlbuffer(machine, buffer);
    return xml;
}

// Steps that start together may all do this, and a reader sees one whole file or none.
Result<> store(const std::string& path, const std::string& content) {
    std::string draft = path + ".XXXXXX";
    const Fd file(mkostemp(draft.data(), O_CLOEXEC));
    if (!file) return fail_errno(path);
    Result<> stored = write_all(file, content);
    if (stored && rename(draft.c_str(), path.c_str()) != 0) stored = fail_errno(path);
    if (!stored) unlink(draft.c_str());
    return stored;
}

}  // namespace

Result<Fd> open_topology(const std::string& spool_directory) {
    const std::string path = spool_directory + "/pmix_custom.topology.cache";
    const std::string header = validity();
    // The spool may be SlurmUser's, and a full disk may have cut the file short.
    Fd cache(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    const std::string cached = is_own_file(cache) ? read_rest(cache, path, size_t{64} << 20U).value_or("") : "";
    if (cached.starts_with(header) && trim(cached).ends_with("</topology>")) return cache;

    const auto xml = discover();
    if (!xml) return failure_of(xml);
    if (auto stored = store(path, header + *xml); !stored)
        log::info("can't keep the topology: {}", stored.error().message);
    return file_in_memory("topology", header + *xml);
}

}  // namespace pmix_custom::keeper
