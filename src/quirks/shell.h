// Reads which commands a wrapper script ends with. It runs nothing, and expands only the script's parameters.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace pmix_custom::shell {

struct Ending {
    // The commands of the last line that does more than report, each as its words. A wrapper runs its program there.
    std::vector<std::vector<std::string>> commands;
    // The commands of the lines before, which may or may not run.
    std::vector<std::vector<std::string>> earlier;
    // Whether the script may run its parameters in a way that `commands` do not show.
    bool hides_parameters = false;
};

// `parameters` are $0, $1 and so on.
Ending ending_of(std::string_view script, std::span<const std::string> parameters);

// Whether the word has the form NAME=VALUE.
bool is_assignment(std::string_view word);

}  // namespace pmix_custom::shell
