// What the coordinator needs of the process that it lives in.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/result.h"
#include "coordinator/spawn/node_choice.h"
#include "io/loop.h"

namespace pmix_custom {

// What slurmctld says of the step.
enum class SlurmState : uint8_t {
    unknown,  // slurmctld has not answered
    running,
    suspended,   // now, or at some time within the last KillWait
    preempting,  // the tasks have been signalled, and have the partition's GraceTime
    ending,      // by scancel, a time limit, preemption or a node's failure
};

struct SlurmAnswer {
    SlurmState state = SlurmState::unknown;
    // The nodes that the job has now, if it is running. A job with --no-kill loses one that goes down.
    std::set<std::string> nodes = {};
};

// For the loop's thread. Nothing but flush() blocks, and each `done` runs from the loop.
class Srun {
public:
    virtual ~Srun() = default;

    // One line on standard error, which gets the product's prefix.
    virtual void print(const std::string& message) = 0;
    // A rank's own text, unchanged.
    virtual void pass_on_output(const std::string& text, bool is_error, Action done) = 0;
    // Blocks until all output has been written.
    virtual void flush() {}

    // In a heterogeneous job, both speak of the first component. The time is until the job's limit or the step's.
    virtual void seconds_left(std::function<void(std::optional<uint32_t>)> done) = 0;
    virtual void allocation(Callback<Allocation> done) = 0;

    virtual void state(std::function<void(SlurmAnswer)> done) = 0;
    // Has Slurm signal every task of the step.
    virtual void signal_step(int signal) = 0;
    // Ends srun, which would otherwise wait for tasks that it can no longer hear of.
    virtual void abandon_step(int exit_code) = 0;
};

}  // namespace pmix_custom
