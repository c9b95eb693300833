// What libpmix is told about a step, and so what every rank can get without asking anyone.
#pragma once

#include <map>
#include <string>

#include "node/step.h"
#include "pmix/info.h"
#include "pmix/topology.h"

namespace pmix_custom::pmix {

// What only a rank's own node knows.
struct LocalFacts {
    std::string tmp_directory;
    std::string topology_xml;
    std::map<Rank, Topology::Binding> bindings;
};

InfoList describe_own_step(const Step& step, const LocalFacts& local);

// For a step that `own` connects to.
InfoList describe_other_step(const Layout& layout, const Step& own);

// A step of several apps has a process set for each. MPI itself provides the world and self.
std::vector<std::string> pset_names(const Layout& layout);

}  // namespace pmix_custom::pmix
