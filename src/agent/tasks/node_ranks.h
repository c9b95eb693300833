// Numbers this node's ranks so that no two of one job share a number, whatever their steps.
#pragma once

#include <vector>

#include "base/files.h"
#include "job/ids.h"

namespace pmix_custom {

// Each number is an abstract socket's name, so the kernel decides between agents, and frees it if one dies.
class NodeRanks {
public:
    // Takes the lowest numbers that are free.
    static Result<NodeRanks> claim(uint32_t job, size_t count);

    // The numbers are in the order of the local ranks, and ascend.
    const std::vector<uint32_t>& numbers() const { return numbers_; }
    void release() { claims_.clear(); }

private:
    std::vector<uint32_t> numbers_;
    std::vector<Fd> claims_;
};

}  // namespace pmix_custom
