// Names the frames of a call chain as a programmer would.
#pragma once

#include <map>
#include <string>

#include "inspect/sampler/modules.h"
#include "inspect/sampler/trimming.h"
#include "inspect/stacks.h"

namespace pmix_custom::sampler {

// Function names as a programmer would say them.
// From a symbol of C, C++ or Fortran: "solver::Grid::exchange" or "halo_mod::exchange". It has no arguments, of the
// function or of a template, and no mark of an optimiser's copy.
std::string short_name(std::string symbol);

// Names the frames of a call chain.
// It serves all the processes of a node, which are mostly in the same places.
class Symbols {
public:
    // Fills in the frames of `stack`, and its note if lines had to be left out.
    void name(Modules& modules, const std::vector<uint64_t>& addresses, RawStack& stack);

private:
    struct Place {
        std::vector<StackFrame> frames;  // the inlined functions, innermost first, and the one that has them
        bool lacks_lines = false;        // for want of memory
    };

    static Place look_up(Modules& modules, uint64_t address, StackFrame frame, bool with_lines);

    std::map<std::tuple<std::string, uint64_t, bool>, Place> known_;  // by file, offset and `with_lines`
};

}  // namespace pmix_custom::sampler
