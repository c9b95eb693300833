// Names the frames of a call chain as a programmer would.
#pragma once

#include <map>
#include <string>

#include "inspect/sampler/modules.h"
#include "inspect/sampler/trimming.h"
#include "inspect/stacks.h"

namespace pmix_custom::sampler {

// A function's name from a symbol of C, C++ or Fortran: "solver::Grid::exchange" or "halo_mod::exchange". The name has
// no arguments, of the function or of a template, and no mark of an optimiser's copy.
std::string short_name(std::string symbol);

// Names the frames of call chains. One object serves all processes of a node, which are mostly in the same places.
class Symbols {
public:
    // Without lines no debug information is read, and each address gives exactly one frame.
    explicit Symbols(bool with_lines = true) : with_lines_(with_lines) {}

    // Fills in the frames of `stack`, and its note if lines had to be left out.
    void name(Modules& modules, const std::vector<uint64_t>& addresses, RawStack& stack);

private:
    struct Place {
        std::vector<StackFrame> frames;  // the inlined functions, innermost first, and the one that has them
        bool lacks_lines = false;        // for want of memory
    };

    static Place look_up(Modules& modules, uint64_t address, StackFrame frame, bool with_lines);

    bool with_lines_;
    std::map<std::tuple<std::string, uint64_t, bool>, Place> known_;  // by file, offset and `with_lines`
};

}  // namespace pmix_custom::sampler
