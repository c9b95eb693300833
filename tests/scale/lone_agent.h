// One real agent, with real libpmix, as node 0 of a step far larger than any test cluster. This process stands in for
// srun, for slurmstepd and for the hooks of the node's tasks.
#pragma once

#include <array>
#include <stdexcept>

#include "srun/coordinator_thread.h"

namespace pmix_custom::scale {

inline constexpr uint32_t ranks_per_node = 128;

template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    if constexpr (!std::is_void_v<T>) return std::move(*result);
}

Layout block_layout(uint32_t ranks);
double milliseconds_since(TimePoint began);

class LoneAgent {
public:
    LoneAgent(const std::string& program, const Layout& layout, const KeyValues& mpi_conf);
    LoneAgent(const LoneAgent&) = delete;
    LoneAgent& operator=(const LoneAgent&) = delete;
    ~LoneAgent();

    // Calls as each task's hook would, and returns the tasks' variables.
    std::vector<Environment> start_tasks() const;
    // The same from a process for each task, since the agent knows a client by the task that it descends from. Each
    // calls once it has read a byte from `link`, and then runs this program with `link` as standard input and output.
    std::vector<pid_t> start_ranks(const std::vector<std::string>& arguments, int link) const;

    const std::string& ticket() const { return coordinator_->ticket(); }
    // Only after the tasks have started.
    double peak_mib() const;

private:
    // Returns the socket on which the agent will answer.
    Fd call_as_hook(Rank rank) const;

    StepId step_;
    uint32_t ranks_;
    uint32_t tasks_;
    std::string directory_;
    std::unique_ptr<CoordinatorThread> coordinator_;
    std::array<Fd, 2> calls_;
    std::array<Fd, 2> lifeline_;
    std::array<Fd, 2> exits_;
    pid_t keeper_ = 0;
};

// Starts this program again, with `arguments` and nothing but a task's variables.
pid_t start_rank(std::vector<std::string> arguments, const Environment& environment);
void await_rank(pid_t rank);

// The body of a benchmark's main().
int run_benchmark(char** argv, int (*run)(const std::vector<std::string>& arguments));

}  // namespace pmix_custom::scale
