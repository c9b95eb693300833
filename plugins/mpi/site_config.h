// mpi.conf, read by Slurm's own parser. Every key is declared as text, because a bad value of any other type would
// stop the daemons; a bad value fails only the steps that need it.
#pragma once

#include "job/ids.h"
#include "slurm_private.h"

namespace pmix_custom::site_config {

// Appends our keys to an array that Slurm will free.
void declare(slurm::Option** options, int* count);

KeyValues from_table(const slurm::OptionTable* table);
slurm::OptionTable* to_table(const KeyValues& values);

// A Slurm list of every key with its value or default, for `scontrol show config`.
void* to_list(const KeyValues& values);

// Reads mpi.conf in srun, since Slurm does not. The result is empty if this host has no mpi.conf.
KeyValues read_file();

}  // namespace pmix_custom::site_config
