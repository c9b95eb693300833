// Watches a node's ranks for as long as none of them moves. pmix-custom(1) has the rules, under HANGS.
#pragma once

#include "inspect/holds.h"
#include "inspect/sampler/process_sampler.h"

namespace pmix_custom::sampler {

// `report` gets the outcome of each check. Returns after the first that is not `held`.
// The processes are taken in the given order, and those after one that moves are left alone.
void watch_all(const std::vector<Target>& targets, const std::function<void(const Stillness&)>& report);

}  // namespace pmix_custom::sampler
