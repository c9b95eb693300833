// Reads srun's command line, of which no MPI hook is told.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "job/task_command.h"

namespace pmix_custom {

// srun's options, with those of every SPANK plugin, as it gives them to getopt_long().
struct SrunSyntax {
    std::string letters;                                     // such as "+n:K::l"
    std::map<std::string, bool, std::less<>> needs_a_value;  // by long name
};

struct Component {
    bool multi_prog = false;
    std::vector<std::string> command;
};

// One for each stretch between colons. `arguments` is argv without argv[0].
std::vector<Component> components_of(const std::vector<std::string>& arguments, const SrunSyntax& syntax);

// The components' commands, as far as they fit in the ticket.
std::vector<TaskCommand> commands_of(const std::vector<Component>& components);

// No MPI hook is told of --multi-prog, so MPI_APPNUM has to come from srun's own command line.
// For each of `ranks` tasks, the number of the file's entry that runs it. Entries that run nothing are not counted.
Result<std::vector<uint32_t>> parse_multi_prog(std::string_view file, uint32_t ranks);

using FileReader = std::function<Result<std::string>(const std::string& path)>;

// Each rank's app: one per component, or per entry of its file. `offsets` are the components' first ranks, ascending.
std::vector<uint32_t> assign_apps(const std::vector<Component>& components, const std::vector<uint32_t>& offsets,
                                  uint32_t ranks, const FileReader& read);

}  // namespace pmix_custom
