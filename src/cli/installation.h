// Checks of the installed files on the host that runs them.
#pragma once

#include <string>
#include <vector>

#include "clients/finding.h"

namespace pmix_custom::cli {

Finding check_slurm(const std::string& version);

// `plugin_path` is Slurm's PluginDir.
Finding check_plugin(const std::string& plugin_path);

// Whether Slurm's own PMIx plugin is installed.
bool has_stock(const std::string& plugin_path);

// Whether --mpi=pmix finds our plugin.
bool we_answer_to_pmix(const std::string& plugin_path);
Finding check_name_pmix(const std::string& plugin_path);

// The findings on the plugin, the agent, the transports, the sampler, Slurm, the step's directories and mpi.conf.
std::vector<Finding> check_node(const std::string& plugin_path);

}  // namespace pmix_custom::cli
