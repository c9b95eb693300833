// The nodes that the job has, whether or not this step runs on them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace pmix_custom {

struct Allocation {
    struct Host {
        std::string name;
        uint32_t cpus = 0;
    };
    std::vector<Host> hosts;
};

}  // namespace pmix_custom
