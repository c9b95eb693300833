// What every rank of the huge step does: the calls of MPI_Init, and then gets of its 26 neighbours in a cube.
#pragma once

#include <string>

#include "base/time.h"
#include "job/ids.h"

namespace pmix_custom::scale {

// As a real client of the agent. It checks each value, and writes RankTimes to its standard output.
void wire_up_by_pmix(uint32_t size);
void wire_up_by_pmi(uint32_t size);

struct RankTimes {
    TimePoint fence_began;
    TimePoint done;
};

// What the ranks of another node bring to the fence, as its agent would send it.
std::string data_for_libpmix(NodeId node);
std::string data_to_keep(NodeId node);
std::string data_for_pmi(NodeId node);

// Those that use libpmix need this first. It returns the library's series, such as "4.2".
std::string start_packing();

}  // namespace pmix_custom::scale
