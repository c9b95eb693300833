// The node's hardware, as one step may use it.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

struct hwloc_topology;

namespace pmix_custom::pmix {

class Topology {
public:
    // The part of `machine`, which is XML, that two lists such as "0-3,8" allow. An empty list allows all.
    static Result<Topology> load(std::string machine, const std::string& cpus, const std::string& numa_nodes);

    hwloc_topology* get() const { return topology_.get(); }
    Result<std::string> take_xml();

    // Counts hardware threads.
    size_t cpu_count() const;

    struct Binding {
        std::string cpuset;
        std::string locality;
        std::optional<uint32_t> package;  // if one has all its CPUs
    };
    // A task that may run anywhere on the machine has no binding, as under mpirun. Open MPI takes any cpuset for a
    // binding.
    std::optional<Binding> binding_of(const std::vector<uint32_t>& cpus) const;

private:
    struct Destroy {
        void operator()(hwloc_topology* topology) const;
    };

    std::unique_ptr<hwloc_topology, Destroy> topology_;
    std::string xml_of_whole_node_;  // for a step that has all of it, which so needs no export
};

}  // namespace pmix_custom::pmix
