// What the coordinator needs of the process that it lives in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "coordinator/spawn/allocation.h"

namespace pmix_custom {

class Srun {
public:
    virtual ~Srun() = default;

    // One line on standard error, which gets the product's prefix.
    virtual void print(const std::string& message) = 0;

    // A rank's own text, as it is.
    virtual void pass_on_output(const std::string& text, bool is_error) = 0;

    // These two ask slurmctld. Of a heterogeneous job, they speak of the first component.
    virtual std::optional<uint32_t> seconds_left() = 0;
    virtual Result<Allocation> allocation() = 0;

    // Has Slurm kill every task of the step.
    virtual void kill_step() = 0;

    // Ends srun, which would otherwise wait for tasks that it can no longer hear of.
    virtual void abandon_step(int exit_code) = 0;
};

}  // namespace pmix_custom
