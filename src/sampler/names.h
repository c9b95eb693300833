// Function names as a programmer would say them.
#pragma once

#include <string>

namespace pmix_custom::sampler {

// From a symbol of C, C++ or Fortran: "solver::Grid::exchange" or "halo_mod::exchange". It has no arguments, of the
// function or of a template, and no mark of an optimiser's copy.
std::string short_name(std::string symbol);

}  // namespace pmix_custom::sampler
