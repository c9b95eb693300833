// `pmix-custom doctor`: checks this host and the settings, then each node's files, then a real step.
#pragma once

#include "cli/child.h"
#include "clients/finding.h"

namespace pmix_custom::cli {

struct DoctorOptions {
    Arguments srun;
    uint32_t timeout_seconds = 60;
    bool is_local = false;  // only this host's files, as a node's
};

struct Checkup {
    struct Node {
        std::string name;
        std::vector<Finding> findings;
    };

    std::vector<Finding> site;
    std::vector<Node> nodes;
    std::vector<Finding> step;

    size_t count(Outcome outcome) const;
};

Checkup run_doctor(const DoctorOptions& options);

}  // namespace pmix_custom::cli
