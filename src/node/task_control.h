// What a node needs of its ranks' processes. The agent has real ones, and the simulator its own.
#pragma once

#include "base/time.h"
#include "job/ids.h"
#include "node/memory_kills.h"
#include "protocol/control.h"

namespace pmix_custom {

class TaskControl {
public:
    using PictureHandler = std::function<void(const StackPicture&)>;
    using StillnessHandler = std::function<void(const Stillness&)>;

    virtual ~TaskControl() = default;

    // After `drain` asks the tasks to end, unless somebody else will, and after `grace` more makes them.
    virtual void terminate(Duration drain, Duration grace, bool ask_first) = 0;
    // False from the moment that the task exits, which may be a while before its end is reported.
    virtual bool is_running(Rank rank) const = 0;
    // For each client. How one that is not the task itself has ended can mostly be learnt only from Linux 6.15 on.
    virtual void watch_program(Rank /*rank*/, uint32_t /*pid*/) {}
    virtual std::optional<int> status_of_program(Rank /*rank*/) const { return std::nullopt; }
    // Of the rank's latest program, or of its task until there is one. 0 once that has gone.
    virtual uint64_t peak_memory_kib(Rank /*rank*/) const { return 0; }
    virtual bool may_dump_core(uint32_t /*pid*/) const { return false; }

    // The kills since the last call. Nothing if the node keeps no count.
    virtual std::optional<MemoryKills::Count> take_memory_kills() { return std::nullopt; }
    virtual control::MemoryKill describe_memory_kill(const std::vector<Rank>& /*survivors*/) const { return {}; }
    // Whether the task, `or_program` its latest client, has exited or been sent SIGKILL.
    virtual bool is_dying(Rank rank, bool /*or_program*/) const { return !is_running(rank); }
    virtual std::optional<control::FullDirectory> find_full_directory() { return std::nullopt; }

    virtual void read_core(Rank /*rank*/, const PictureHandler& done) { done({}); }
    // Whether some process of the task has another root directory than the node's.
    virtual bool is_in_container(Rank /*rank*/) const { return false; }
    // Whether the job is suspended, as far as this node can tell.
    virtual bool all_stopped() const = 0;

    // All three are of the tasks that are running, and take a moment.
    virtual void observe(std::function<void(const control::Observation&)> done) = 0;
    virtual void sample_stacks(std::optional<Rank> only, PictureHandler done) = 0;
    virtual void watch_ranks(Duration time, StillnessHandler done) = 0;
};

}  // namespace pmix_custom
