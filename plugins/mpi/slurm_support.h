// Slurm's memory, log and host lists, in C++ terms.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "job/network.h"
#include "slurm_private.h"
#include "srun/command_line.h"

namespace pmix_custom::slurm {

// Zeroed memory that Slurm will free.
template <class T>
T* allocate(size_t count) {
    return static_cast<T*>(slurm_xcalloc(count, sizeof(T), true, false, __FILE__, __LINE__, __func__));
}

// A copy that Slurm will free.
char* give(std::string_view text);

// Frees a string that Slurm gave us, which may be null.
std::string take(char* text);

bool in_slurmstepd();

// The commands on srun's command line, and the value of an option that the user has given.
std::vector<Component> srun_components();
std::optional<std::string> srun_option(const char* name);

std::vector<std::string> expand_hostlist(const std::string& hostlist);
std::optional<PortRange> srun_port_range();

// The most detailed level that any of this process's logs wants.
log::Level log_level();

// Slurm would pass an error of slurmstepd on to the user, once per node. The coordinator tells the user once, so this
// logs an error as a plain line that starts with "error:".
void write_to_log(log::Level level, std::string_view line);

// The record of a failed step. Every other line of ours begins "pmix_custom: ", so none can pass for one.
void write_record(const std::string& json);

// One line on standard error, with the product's prefix.
void tell_user(std::string_view message);

}  // namespace pmix_custom::slurm
