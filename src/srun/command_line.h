// Finds the users' commands on srun's command line. No MPI hook is told of them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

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

// Each one's words, joined by spaces. There are none with --multi-prog, or if they are too long for the ticket.
std::vector<std::string> commands_of(const std::vector<Component>& components);

}  // namespace pmix_custom
