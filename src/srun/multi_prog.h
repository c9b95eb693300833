// No MPI hook is told of --multi-prog, so MPI_APPNUM has to come from srun's own command line.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "srun/command_line.h"

namespace pmix_custom {

// For each of `ranks` tasks, the number of the file's entry that runs it. Entries that run nothing are not counted.
Result<std::vector<uint32_t>> parse_multi_prog(std::string_view file, uint32_t ranks);

using FileReader = std::function<Result<std::string>(const std::string& path)>;

// Each rank's app: one per component, or per entry of its file. `offsets` are the components' first ranks, ascending.
std::vector<uint32_t> assign_apps(const std::vector<Component>& components, const std::vector<uint32_t>& offsets,
                                  uint32_t ranks, const FileReader& read);

}  // namespace pmix_custom
