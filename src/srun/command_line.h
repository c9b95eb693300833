// Finds the users' commands on srun's command line. No MPI hook is told of them.
#pragma once

#include <string>
#include <vector>

namespace pmix_custom {

struct Component {
    bool multi_prog = false;
    std::vector<std::string> command;
};

// One for each stretch between colons. `arguments` is argv without argv[0].
std::vector<Component> components_of(const std::vector<std::string>& arguments);

}  // namespace pmix_custom
