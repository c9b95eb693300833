// Slurm's files as they are on this host's disk, which the daemons may not have loaded yet. Slurm's own parser is out
// of reach, since the tool has to run beside any release of Slurm.
#pragma once

#include <optional>
#include <string>

#include "clients/finding.h"
#include "job/settings.h"

namespace pmix_custom::cli {

// Looks where Slurm's commands do, and asks no daemon.
std::optional<std::string> find_slurm_conf();

// The values of a few keys of slurm.conf. Empty if the file can't be read.
KeyValues read_slurm_conf(const std::string& path);

struct MpiConf {
    std::optional<Finding> finding;  // nothing if this host has no mpi.conf, as a login node of a configless site
    Settings settings;               // the defaults, if the file is at fault
};

// Judges the mpi.conf beside `slurm_conf`. Slurm's own PMIx plugin reads the same file, and is stricter.
MpiConf check_mpi_conf(const std::string& slurm_conf, bool has_stock);

}  // namespace pmix_custom::cli
