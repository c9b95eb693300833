// What libpmix is told about a step, and so what every rank can get without asking anyone.
#pragma once

#include <map>
#include <string>

#include "node/step.h"
#include "pmix/info.h"
#include "pmix/topology.h"
#include "protocol/services.h"

namespace pmix_custom::pmix {

// What only a rank's own node knows.
struct LocalFacts {
    std::string tmp_directory;
    std::string working_directory;
    std::string topology_xml;
    std::map<Rank, Topology::Binding> bindings;  // of the ranks that are bound
    std::vector<uint32_t> node_ranks;            // by local rank
    bool oversubscribed = false;
};

std::string server_namespace(StepId step);
std::string directory_of_rank(const std::string& tmp_directory, Rank rank);

// An app's program and arguments, joined by spaces, where we know them.
std::optional<std::string> command_of(const Step& step, uint32_t app);

InfoList describe_own_step(const Step& step, const LocalFacts& local);

// For a step that `own` connects to.
InfoList describe_other_step(const Layout& layout, const Step& own, const std::vector<service::Neighbour>& neighbours);

// A step of several apps has a process set for each. MPI itself provides the world and self.
std::vector<std::string> pset_names(const Layout& layout);

}  // namespace pmix_custom::pmix
