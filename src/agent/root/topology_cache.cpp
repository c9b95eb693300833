#include "agent/root/topology_cache.h"

#include <fcntl.h>

#include <cstdio>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "pmix/topology.h"

namespace pmix_custom {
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

Result<std::string> cached_topology(const std::string& spool_directory) {
    const std::string path = spool_directory + "/pmix_custom.topology.cache";
    const std::string header = validity();
    const std::string cached = read_file(path, size_t{64} << 20U).value_or("");
    if (cached.starts_with(header) && trim(cached).ends_with("</topology>")) return cached.substr(header.size());

    auto xml = pmix::Topology::discover();
    if (!xml) return xml;
    if (auto stored = store(path, header + *xml); !stored)
        log::info("can't keep the topology: {}", stored.error().message);
    return xml;
}

}  // namespace pmix_custom
